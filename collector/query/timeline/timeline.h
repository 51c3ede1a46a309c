/* Runs an aggregator over a selection: in total, for each group, and for each group's steps in time. */
#pragma once

#include "query/scan/grouping.h"
#include "query/timeline/span_stats.h"

/* The most steps with data that one query may have, over all its groups. */
#define SW_TIMELINE_STEPS_MAX 100000

typedef struct {
    const sw_aggregator *aggregator;
    sw_group_by by;
    int64_t step_ns;     /* 0 for no steps, unless each name has its own series */
    bool automatic_step; /* chooses a round step that gives at most a few hundred points */
    sw_slice name;       /* if not empty, only the rows with this name */
    size_t limit;        /* on the names that get series, which are the first of the total's list */
    bool only_with_rows; /* passes over uploads without the table, whose losses the coverage then lacks */
    bool asynchronous;   /* the asynchronous spans, instead of the others */
    bool uncaused;       /* see `lists_uncaused` in sw_row_source */
    sw_span_order span_order;
} sw_timeline_spec;

typedef struct {
    sw_slice labels; /* packed */
    void *stats;
    size_t number; /* in the grouping */
} sw_timeline_group;

/* One step of one group. */
typedef struct {
    sw_timeline_group group; /* its statistics are the step's, filled with `totals_only` */
    int64_t time_ns;         /* a multiple of the step */
} sw_timeline_step;

/* A series is a run of points with the same two ranks. */
typedef struct {
    size_t name_rank; /* the name's number in `series_names`; 0 if names have no series of their own */
    size_t group_rank;
    const sw_timeline_step *step;
    size_t position; /* of the name in the step's list */
} sw_timeline_point;

/* All its statistics are finished. Groups and points exist only where there are rows. */
typedef struct {
    sw_timeline_spec spec; /* with the step that was chosen */
    void *total;
    int64_t asynchronous_count;       /* of the selected spans, whether or not they were asked for */
    SW_VEC(sw_timeline_group) groups; /* by the aggregator's weight, and then by labels; empty without `by` */
    SW_VEC(sw_timeline_point) points; /* by name, group and time */
    sw_key_set series_names;

    /* The rest is private. */
    sw_grouping grouping;
    SW_KEYED_TABLE(sw_timeline_step) steps;
    sw_row_source source;
    SW_VEC(struct sw_pending_rows) runs; /* by group */
    SW_VEC(size_t) open_runs;            /* the groups that the current upload has touched */
    const sw_snapshot *sampled_service;  /* the last that had samples with times */
    sw_arena arena;
} sw_timeline;

/* Free the timeline whatever the result. */
sw_status sw_timeline_run(sw_timeline *timeline, sw_scan *scan, const sw_timeline_spec *spec, sw_error *error);
void sw_timeline_free(sw_timeline *timeline);

/* Keeps an upload out of the coverage unless it has rows of the table, or may have lost some to drops or a pause. */
void sw_timeline_cover(sw_visit *visit, sw_table_id table);
