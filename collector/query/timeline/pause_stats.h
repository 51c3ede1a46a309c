/* Statistics of pauses, by name. */
#pragma once

#include "query/timeline/aggregator.h"

typedef struct {
    sw_slice name;
    int64_t count;
    sw_histogram duration;
} sw_pause_totals;

typedef struct {
    sw_pause_totals all;                   /* complete after `finish` */
    SW_KEYED_TABLE(sw_pause_totals) names; /* ranked by total duration */
} sw_pause_stats;

extern const sw_aggregator sw_pause_aggregator;
