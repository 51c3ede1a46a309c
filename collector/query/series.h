/* One sample type over time, for each group. */
#pragma once

#include "query/grouping.h"
#include "query/sample_filter.h"

typedef struct {
    sw_slice type;
    int64_t step_ns; /* 0 to choose one that suits the data */
    sw_group_by group_by;
    size_t limit;                   /* of series */
    sw_slice function;              /* if not empty, only the samples whose stacks pass through it, */
    bool self;                      /* or end in it */
    const sw_sample_filter *filter; /* or NULL */
} sw_series_options;

/* Writes "type", "unit", "kind", "step_ns", "series_count" and "series" as members of the open object. */
sw_status sw_series_write(sw_scan *scan, const sw_series_options *options, sw_json_writer *json, sw_error *error);
