/* The querier service's methods that merge samples into a flame graph or a pprof profile. */
#pragma once

#include "api/pyroscope/querier_call.h"
#include "query/profile/flame_levels.h"

sw_querier_method sw_querier_merge_stacktraces; /* also SelectMergeSpanProfile */
sw_querier_method sw_querier_merge_profile;
sw_querier_method sw_querier_diff;

/* `levels` is zeroed, and must be freed whatever the result. */
sw_status sw_querier_flame_levels(const sw_request *request, sw_querier_call *call, sw_flame_levels *levels,
                                  sw_error *error);

/* A zeroed one is empty. */
typedef struct {
    sw_querier_call calls[SW_SIDES];
    sw_profile_pair pair;
    sw_flame_levels levels;
} sw_querier_comparison;

/* Fills in the levels from the two calls. */
sw_status sw_querier_compare(const sw_request *request, sw_querier_comparison *work, sw_error *error);
bool sw_querier_comparison_is_complete(const sw_querier_comparison *work);
void sw_querier_comparison_free(sw_querier_comparison *work);
