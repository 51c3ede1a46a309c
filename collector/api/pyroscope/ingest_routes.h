/* Pyroscope's POST /ingest, for a body that is one pprof profile. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_pyroscope_routes;
