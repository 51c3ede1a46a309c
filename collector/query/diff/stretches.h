/* Cuts the uploads of two sides, in order of time, into stretches. Each side's are spread evenly over at most
 * SW_DIFF_STRETCHES_MAX, and uploads of the two that are close in time fall into the same one. */
#pragma once

#include "base/clock.h"
#include "query/diff/table.h"

/* Uploads of equal time are in the order of their arrival. */
typedef struct {
    int64_t time_ns;
    int64_t number;
} sw_moment;

typedef struct {
    sw_moment moment;
    size_t side;
    size_t weight; /* how many uploads it stands for */
} sw_sided_moment;

/* A side with this many uploads is cut where rollups end, if it is long enough: at multiples of an interval of which
 * this is the shortest. */
#define SW_ALIGNED_UPLOADS_MIN 1000
#define SW_ALIGNED_WIDTH_MIN_NS (30 * SW_MINUTE)

/* A zeroed one is empty, and has one stretch. */
typedef struct {
    SW_VEC(sw_sided_moment) moments;             /* for the caller to fill */
    size_t instances[SW_SIDES];                  /* likewise */
    sw_moment starts[2 * SW_DIFF_STRETCHES_MAX]; /* of all but the first */
    size_t start_count;
} sw_stretches;

/* Adds uploads of a side that start in one aligned interval of SW_ALIGNED_WIDTH_MIN_NS. False when memory runs out. */
bool sw_stretches_add_aligned(sw_stretches *stretches, size_t side, int64_t start_ns, size_t uploads);

/* Joins the moments from `first` on, which were added that way for one side, into the widest intervals that are many
 * enough. If none are, it removes them and returns false. */
bool sw_stretches_align(sw_stretches *stretches, size_t first);

/* Finds the starts, and frees the moments. */
void sw_stretches_cut(sw_stretches *stretches);

/* The stretch of any moment, from 0 to `start_count`. */
size_t sw_stretches_find(const sw_stretches *stretches, sw_moment moment);
