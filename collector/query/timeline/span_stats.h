/* Statistics of spans, by name. */
#pragma once

#include "query/timeline/aggregator.h"

typedef struct {
    sw_slice name;
    int64_t count;
    int64_t sampled; /* see `is_sampled` in sw_row_source */
    int64_t cut;
    int64_t max_depth;
    sw_histogram wall;
    sw_histogram self_wall;
    sw_measure cpu;
    sw_measure self_cpu;
    sw_measure allocated;
    sw_measure self_allocated;
} sw_span_totals;

typedef enum {
    SW_SPANS_BY_SELF_WALL,
    SW_SPANS_BY_WALL,
    SW_SPANS_BY_SELF_CPU,
    SW_SPANS_BY_CPU,
    SW_SPANS_BY_SELF_ALLOCATED,
    SW_SPANS_BY_ALLOCATED,
    SW_SPANS_BY_COUNT,
    SW_SPANS_BY_MAX_WALL,
    SW_SPAN_ORDERS,
} sw_span_order;

typedef struct {
    sw_span_totals all;                   /* complete after `finish` */
    sw_span_order order;                  /* for the caller to set before `finish` */
    SW_KEYED_TABLE(sw_span_totals) names; /* in that order: largest first, and ties by name */
} sw_span_stats;

sw_sum sw_span_totals_value(const sw_span_totals *totals, sw_span_order order);

extern const sw_aggregator sw_span_aggregator;
