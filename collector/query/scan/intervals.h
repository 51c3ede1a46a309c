/* Unions of intervals of time. */
#pragma once

#include "query/scan/scan.h"

typedef struct {
    size_t owner;
    sw_range range;
} sw_interval;

typedef SW_VEC(sw_interval) sw_intervals;

/* By owner, and then by where they begin. */
void sw_intervals_sort(sw_intervals *intervals);

/* Sorts them, and joins the intervals of one owner that touch. */
void sw_intervals_merge(sw_intervals *intervals);

/* The position of an owner's first interval, in merged ones. */
size_t sw_intervals_find(const sw_intervals *intervals, size_t owner);

/* How long an owner's intervals are together, in merged ones. */
int64_t sw_intervals_length(const sw_intervals *intervals, size_t owner);

/* In the order of sorted ones: it has an earlier owner, or ends by that time. */
static inline bool sw_interval_lies_before(const sw_interval *interval, size_t owner, int64_t time_ns)
{
    return interval->owner != owner ? interval->owner < owner : interval->range.until_ns <= time_ns;
}

/* By owner, where the last search ended. They are only guesses, so one set serves a list however that changes. */
typedef struct {
    size_t positions[64];
} sw_interval_hints;

/* The owner's interval that holds this time, in sorted ones that do not overlap; or NULL. It is quickest for times that
 * come in order. */
const sw_interval *sw_intervals_holding(const sw_intervals *intervals, size_t owner, int64_t time_ns,
                                        sw_interval_hints *hints);

/* For how long an upload's amounts were being recorded; 0 if it does not say. Only samples with times of their own
 * can be cut to `bounds`. */
double sw_upload_recorded_seconds(const sw_upload *upload, sw_range bounds);

/* The result is empty (from_ns >= until_ns) if they do not meet. */
static inline sw_range sw_range_clip(sw_range range, sw_range bounds)
{
    return (sw_range){.from_ns = SW_MAX(range.from_ns, bounds.from_ns),
                      .until_ns = SW_MIN(range.until_ns, bounds.until_ns)};
}

static inline int64_t sw_range_length(sw_range range)
{
    return range.until_ns > range.from_ns ? range.until_ns - range.from_ns : 0;
}
