/* Counts of crashes, by signal or exception. Unlike their groups, these do not change when symbols arrive. */
#pragma once

#include "query/timeline/aggregator.h"

typedef struct {
    int64_t count;
    int64_t unhandled;
    sw_shares names; /* ranked by count; the unhandled ones are notable */
} sw_crash_stats;

extern const sw_aggregator sw_crash_aggregator;
