/* /v1/frames, /v1/spans, /v1/pauses, /v1/contention, /v1/counters, /v1/gauges and /v1/marks. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_timeline_routes;
