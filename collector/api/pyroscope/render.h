/* Flame graphs in the JSON of Pyroscope's own viewer, asked for by GET. */
#pragma once

#include "http/route.h"

/* /pyroscope/render, which is SelectMergeStacktraces and SelectSeries with other spellings. */
sw_route_handler sw_querier_render;

/* /pyroscope/render-diff, the same for Diff. */
sw_route_handler sw_querier_render_diff;
