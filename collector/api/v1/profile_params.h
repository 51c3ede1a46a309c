/* The parameters that the routes over merged stacks share. */
#pragma once

#include "api/v1/query_params.h"
#include "query/profile/flame.h"

/* For the `parameters` of a route that draws a flame graph. */
#define SW_FLAME_PARAMETERS "max_nodes root* direction function q"

/* `type`. If there is none, the error lists those of the selection. */
sw_status sw_query_type(const sw_request *request, sw_query *query, sw_slice *type, sw_error *error);

/* `granularity` and `leaf`. Without the first, `detail` stays as it was. */
sw_status sw_query_detail(const sw_request *request, sw_detail *detail, bool *script_leaves, sw_error *error);

/* SW_FLAME_PARAMETERS, into a zeroed spec whose `root` must be freed whatever the result. */
sw_status sw_flame_spec_read(const sw_request *request, sw_flame_spec *spec, sw_error *error);

/* Reads those, and writes the flame graph of a profile that another query made. `base` may be NULL. */
sw_status sw_flame_draw(const sw_request *request, const sw_profile *profile, const sw_profile_sums *base,
                        sw_json_writer *json, sw_error *error);
