/* Runs an aggregator over a selection: in total, for each group, and for each group's steps in time. */
#pragma once

#include "query/scan/grouping.h"
#include "query/timeline/aggregator.h"

/* The most steps with data that one query may have, over all its groups. */
#define SW_TIMELINE_STEPS_MAX 100000

typedef struct {
    const sw_aggregator *aggregator;
    sw_group_by by;
    int64_t step_ns;   /* 0 for no steps */
    sw_slice name;     /* if not empty, only the rows with this name */
    bool asynchronous; /* the asynchronous spans, instead of the others */
} sw_timeline_options;

typedef struct {
    size_t group;
    int64_t time_ns; /* a multiple of the step */
    void *stats;     /* filled with `totals_only` */
} sw_timeline_step;

/* All its statistics are finished. Groups and steps exist only where there are rows. */
typedef struct {
    sw_timeline_options options;
    void *total;
    int64_t asynchronous_count; /* of the selected spans, whether or not they were asked for */
    sw_grouping grouping;
    SW_VEC(void *) groups;                  /* by the grouping's number; empty without `by` */
    SW_KEYED_TABLE(sw_timeline_step) steps; /* in order of group number, then time */

    sw_row_source source;
    SW_VEC(struct sw_pending_rows) runs; /* by group */
    SW_VEC(size_t) open_runs;            /* the groups that the current upload has touched */
    sw_arena arena;
} sw_timeline;

/* Free the timeline whatever the result. */
sw_status sw_timeline_run(sw_timeline *timeline, sw_scan *scan, const sw_timeline_options *options, sw_error *error);
void sw_timeline_free(sw_timeline *timeline);

/* A round step that cuts the time which the selection's rows span into at most a few hundred. For gauges of several
 * series it is also long enough, up to a minute, for each series to have an upload in every step. */
sw_status sw_timeline_choose_step(sw_scan *scan, const sw_aggregator *aggregator, int64_t *step_ns, sw_error *error);

/* Keeps an upload out of the coverage if it neither has rows of the table nor may have lost some, by drops or a pause.
 */
void sw_timeline_cover(sw_visit *visit, sw_table_id table);
