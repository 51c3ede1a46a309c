/* Statistics of points, by name. Each aggregator passes over the rows that are another's. */
#pragma once

#include "query/timeline/aggregator.h"

/* The names sum the increments, by which they are ranked. */
typedef sw_name_counts sw_counter_stats;

extern const sw_aggregator sw_counter_aggregator;

/* Readings of one gauge. An origin is what takes readings of its own: a series, and a track within it. */
typedef struct {
    sw_slice name;
    int64_t count;
    long double sum;
    double min;
    double max;
    int64_t origin_count;
    long double level; /* the sum over origins of each one's mean */
} sw_gauge_totals;

typedef struct {
    int64_t count;
    SW_KEYED_TABLE(sw_gauge_totals) origins; /* by name and origin */
    SW_KEYED_TABLE(sw_gauge_totals) names;   /* set by `finish`, in order of name */
} sw_gauge_stats;

extern const sw_aggregator sw_gauge_aggregator;

/* Reads one row of the upload that the source visits for that aggregator. False if it is not a gauge's reading. */
bool sw_gauge_read(sw_row_source *source, uint32_t row, uint32_t *origin, sw_gauge_totals *readings);

/* Marks, inputs and notes. A name's detail is "mark", "input" or "note". `all` sums the amounts, 1 where there is none,
 * and `notable` the durations. Ranked by count. */
typedef sw_name_counts sw_mark_stats;

extern const sw_aggregator sw_mark_aggregator;
