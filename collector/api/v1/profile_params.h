/* The parameters that the routes over merged stacks share. */
#pragma once

#include "api/v1/query_params.h"
#include "query/profile/flame.h"

/* For the `parameters` of a route that draws a flame graph. */
#define SW_FLAME_PARAMETERS "max_nodes root* direction function"

/* `type`. If there is none, the error lists those of the selection. */
sw_status sw_query_type(const sw_request *request, sw_query *query, sw_slice *type, sw_error *error);

sw_status sw_query_granularity(const sw_request *request, sw_detail *detail, sw_error *error);

/* sw_profile_init, with `leaf`. The profile must be freed whatever the result. */
sw_status sw_profile_begin(const sw_request *request, sw_detail detail, sw_profile *profile, sw_error *error);

/* Reads SW_FLAME_PARAMETERS, and calls sw_flame_write. `base` may be NULL. */
sw_status sw_flame_draw(const sw_request *request, const sw_profile *profile, const sw_profile_sums *base,
                        sw_json_writer *json, sw_error *error);
