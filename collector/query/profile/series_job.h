/* The state of one pass of a series. series_fill.c places uploads with it, and series_rollups.c rollups. */
#pragma once

#include "query/profile/function_match.h"
#include "query/profile/samples.h"
#include "query/profile/series.h"

/* What is known of a series in the current segment. */
typedef struct {
    bool is_known;
    bool is_labelled; /* by every name, so that its uploads are all in `group`, even those without samples */
    bool is_paired;
    size_t group;
} sw_series_memo;

typedef struct {
    const sw_series_spec *spec;
    sw_sample_reader *reader;
    sw_grouping *grouping;
    sw_series_points *points;
    sw_function_match function;

    SW_VEC(sw_series_memo) memos;
    sw_intervals homed; /* the starts of the segment's rollups whose edges are visited again, by group and layout */
    bool is_homed_sorted;
    sw_interval_hints hints; /* for `homed` */
    int64_t upload_serial;
    SW_VEC(sw_sum) sums; /* of the upload, by group */
    SW_VEC(size_t) summed_groups;

    /* A group of levels has data whenever a series with its labels has, whatever attributes the samples had then. */
    sw_grouping label_grouping;
    sw_key_set pairs;     /* group_pair */
    sw_intervals holds;   /* by label group */
    sw_intervals covered; /* by group */
} sw_series_job;

static inline bool sw_series_takes_every_stack(const sw_series_spec *spec)
{
    return !spec->filter && spec->function.size == 0;
}

/* Of the rows that pass through the function, if there is one, whose match has been prepared. */
sw_sum sw_series_sum_rows(sw_series_job *job, const sw_rows *rows, const int64_t *values);

/* Notes that a group of levels has samples from a series with these labels. */
sw_status sw_series_add_pair(sw_series_job *job, size_t group, sw_slice labels, sw_error *error);

/* Adds a level to each step for as long as it holds there. */
sw_status sw_series_add_hold(sw_series_job *job, size_t group, sw_range rest, sw_sum sum, sw_error *error);

/* The pass's callbacks for rollups. */
bool sw_series_same_group(void *context, sw_slice labels, sw_slice other_labels);
bool sw_series_wants_rollup(void *context, const sw_visit *visit, const sw_rollup *rollup);
sw_status sw_series_add_rollup(void *context, sw_visit *visit, size_t rollup, size_t index, sw_error *error);

/* Takes the sum of an upload that is visited again out of where its rollup put it. */
sw_status sw_series_take_out(sw_series_job *job, const sw_visit *visit, size_t group, sw_error *error);
