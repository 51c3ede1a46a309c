/* How long one snapshot of a level holds, given the snapshots around it: the rule in docs/reference/counting.md. */
#pragma once

#include "base/clock.h"

#define SW_HOLD_ALONE_NS (15 * SW_SECOND) /* for a series' only snapshot */
#define SW_HOLD_USUAL_NS (5 * SW_MINUTE)  /* the longest, unless the series reports steadily */
#define SW_HOLD_MAX_NS (3 * SW_HOUR)

/* The intervals between five snapshots in a row, of which the third is the one in question. 0 where there is none. */
typedef struct {
    int64_t earlier_ns;
    int64_t before_ns;
    int64_t after_ns;
    int64_t later_ns;
} sw_snapshot_intervals;

int64_t sw_hold_ns(sw_snapshot_intervals intervals);
