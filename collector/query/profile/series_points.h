/* The points of a series query: for each group, only the steps that have data. */
#pragma once

#include "model/spread.h"
#include "query/scan/grouping.h"
#include "query/scan/intervals.h"

#define SW_SERIES_POINTS_MAX 500000

typedef struct {
    sw_sum value; /* amounts that count in the step; for levels, value times nanoseconds */
    /* What built up in the step, for the rate: `spread + spread_fraction / SW_SHARE_ONE`. */
    sw_sum spread;
    int64_t spread_fraction; /* from 0, and below SW_SHARE_ONE */
    int64_t covered_ns;      /* of levels */
    int64_t start_ns;
    size_t group;
    int64_t uploads;     /* of amounts, that start or count here: with one the point is shown even if it is 0 */
    int64_t last_upload; /* the serial of the last of them */
} sw_series_point;

/* Start with `range`, `step_ns`, `phase_ns` and `count_max`. Everything else is zeroed. */
typedef struct {
    sw_range range;
    int64_t step_ns;
    int64_t phase_ns; /* steps start this long after a multiple of the step */
    size_t count_max;
    SW_VEC(bool) dropped; /* by group: what is added to its points is not kept */
    bool has_times;       /* of amounts: an upload that counts has samples with times, which is all that rollups tell */
    bool is_full;         /* a point was refused */
    SW_VEC(sw_series_point) points;
    sw_hash_index index;
    size_t recent[64][2]; /* guesses, by group: the points last asked for, since uploads lie on both sides of an edge */
    sw_series_point discarded;
} sw_series_points;

/* The step that holds this time. */
sw_range sw_series_points_step(const sw_series_points *points, int64_t time_ns);

/* The group's point for the step that holds this time; valid until the next call. SW_ERR_LIMIT past the limit. */
sw_status sw_series_points_at(sw_series_points *points, size_t group, int64_t time_ns, sw_series_point **point,
                              sw_error *error);

/* Takes the first step off `rest`, which is not empty: gives its point, and how much of `rest` lay in it. */
sw_status sw_series_points_next(sw_series_points *points, size_t group, sw_range *rest, sw_series_point **point,
                                int64_t *overlap_ns, sw_error *error);

/* Adds to what built up in the step; `share` is in the units of model/spread.h. */
void sw_series_point_add_share(sw_series_point *point, sw_sum share);

/* The points of one group, in order of time. */
typedef struct {
    sw_slice labels; /* packed; borrowed from the grouping */
    size_t first;
    size_t end;
    sw_sum total;
} sw_series_run;

typedef SW_VEC(sw_series_run) sw_series_runs;

/* Fills an empty list with the groups that have data: the largest first, ties in the order of their labels. No points
 * may be added afterwards. False when memory runs out. */
bool sw_series_points_finish(sw_series_points *points, const sw_grouping *grouping, sw_type_kind kind,
                             sw_series_runs *runs);

/* Of amounts: per second, over the part of the step that lies in the range. */
double sw_series_point_rate(const sw_series_points *points, const sw_series_point *point);

/* Forgets the points, for another try. */
void sw_series_points_clear(sw_series_points *points);

void sw_series_points_free(sw_series_points *points);
