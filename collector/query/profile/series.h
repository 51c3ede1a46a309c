/* One sample type over time, for each group. */
#pragma once

#include "query/profile/sample_filter.h"
#include "query/profile/series_points.h"
#include "query/scan/types.h"

/* A step that holds any range. */
#define SW_SERIES_SINGLE_STEP_NS (INT64_MAX / 2)

typedef struct {
    sw_slice type;
    int64_t step_ns; /* 0 to choose one that suits the data */
    /* If set, makes that choice, for data that covers this time. */
    int64_t (*choose_step)(sw_range extent);
    int64_t phase_ns; /* steps start this long after a multiple of the step */
    sw_group_by group_by;
    size_t limit;                   /* of series; 0 for all */
    sw_slice function;              /* if not empty, only the samples whose stacks pass through it, */
    bool self;                      /* or end in it */
    bool without_rates;             /* which saves spreading amounts over time */
    const sw_sample_filter *filter; /* or NULL */
} sw_series_spec;

/* A zeroed one is empty. */
typedef struct {
    sw_sample_type type;
    sw_series_points points;
    sw_series_runs runs; /* the largest, up to the limit */
    size_t count;        /* of the groups that have data, whatever the limit */

    /* What those borrow from. */
    sw_type_search search;
    sw_grouping grouping;
} sw_series;

/* The series must be freed whatever the result. */
sw_status sw_series_build(sw_scan *scan, const sw_series_spec *spec, sw_series *series, sw_error *error);
void sw_series_free(sw_series *series);
