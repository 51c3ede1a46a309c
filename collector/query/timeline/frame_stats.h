/* Statistics of render frames. One that never finished counts only in `unfinished` and `gap`. */
#pragma once

#include "query/timeline/aggregator.h"

#define SW_SLOWEST_MAX 10

typedef struct {
    sw_identity recording;
    int64_t time_ns;
    int64_t work_ns;
    int64_t budget_ns; /* these two may be SW_ABSENT */
    int64_t id;
} sw_slow_frame;

typedef struct {
    int64_t count;
    int64_t unfinished;
    int64_t with_budget;
    int64_t budget_ns; /* of those, if all have the same; otherwise SW_ABSENT */
    int64_t over_budget;
    int64_t sampled_over_budget;    /* see `is_sampled` in sw_row_source */
    int64_t with_allocation_budget; /* both a budget and a measure to hold against it */
    int64_t over_allocation_budget;
    int64_t unchanged;
    sw_histogram work;
    sw_histogram gap;
    sw_histogram cpu;
    sw_histogram allocated;
    sw_measure duration;
    sw_measure render;
    sw_measure vsync_wait;
    /* These sum work, and the notable render frames are those over budget. Ranked by count. */
    sw_shares causes;
    sw_shares holders; /* the name is what was held, and the detail who held it */
    size_t slowest_count;
    sw_slow_frame slowest[SW_SLOWEST_MAX];
} sw_frame_stats;

extern const sw_aggregator sw_frame_aggregator;

/* Whether the render frame finished, and its work was strictly more than its budget. */
static inline bool sw_frame_is_over_budget(const sw_table *frames, size_t row)
{
    int64_t budget = sw_table_number(frames, SW_RENDER_FRAME_BUDGET, row);
    return budget != SW_ABSENT && sw_table_number(frames, SW_DURATION, row) != SW_ABSENT &&
           sw_table_number(frames, SW_RENDER_FRAME_WORK, row) > budget;
}
