/* /healthz, /readyz and /metrics. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_status_routes;
