/* Turns intervals into spans that know their parent, depth and self time.
 *
 * Intervals of one group nest by containment. One that starts inside another and outlasts it cannot be its callee: it
 * is moved to a lane, so that a thread's self times never add up to more than the time that passed. */
#pragma once

#include "formats/common/trace_builder.h"

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t group; /* a thread, or one asynchronous operation; 0 for an interval that never nests */
    uint32_t order; /* of two equal intervals, the lower is the parent */
    sw_id row;
    uint16_t level; /* its depth, where the format states it: this decides between intervals that start together */
    bool pause;     /* it also stops its thread. Pauses within pauses count once */
} sw_interval;

typedef SW_VEC(sw_interval) sw_intervals;

/* Adds the span, and remembers it. Its time and duration, and the interval's row, are filled in here. */
void sw_intervals_add(sw_trace *trace, sw_intervals *intervals, sw_row *span, sw_interval interval);

/* Nests the spans, adds their pauses, and frees the list. Ends may be out by `tolerance_ns` through rounding. */
void sw_intervals_finish(sw_trace *trace, sw_intervals *intervals, int64_t tolerance_ns);
