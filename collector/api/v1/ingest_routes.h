/* POST /v1/ingest. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_ingest_routes;
