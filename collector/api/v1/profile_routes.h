/* The queries over samples: /v1/top, flame, lines, series and export; and /v1/types and labels. */
#pragma once

#include "api/v1/profile_params.h"

extern const sw_route_group sw_profile_routes;

/* sw_flame_draw for one profile. */
sw_status sw_flame_answer(const sw_request *request, const sw_profile *profile, sw_json_writer *json, sw_error *error);
