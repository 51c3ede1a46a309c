/* The queries over samples: /v1/top, flame, lines, series and export; and /v1/types and labels. */
#pragma once

#include "http/route.h"
#include "query/flame.h"

extern const sw_route_group sw_profile_routes;

/* For the `parameters` of a route that draws a flame graph. */
#define SW_FLAME_PARAMETERS "max_nodes root*"

/* Reads those parameters, and calls sw_flame_write. */
sw_status sw_flame_answer(const sw_request *request, const sw_profile *profile, sw_json_writer *json, sw_error *error);
