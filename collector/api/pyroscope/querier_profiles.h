/* The querier service's methods that merge samples into a flame graph or a pprof profile. */
#pragma once

#include "api/pyroscope/querier_call.h"

sw_querier_method sw_querier_merge_stacktraces; /* also SelectMergeSpanProfile */
sw_querier_method sw_querier_merge_profile;
sw_querier_method sw_querier_diff;

/* GET /pyroscope/render-diff, which is Diff with other spellings. */
sw_route_handler sw_querier_render_diff;
