/* Cuts the uploads of two sides, in order of time, into stretches. Each side's are spread evenly over at most
 * SW_DIFF_STRETCHES_MAX, and uploads of the two that are close in time fall into the same one. */
#pragma once

#include "query/diff/table.h"

/* Uploads of equal time are in the order of their arrival. */
typedef struct {
    int64_t time_ns;
    int64_t number;
} sw_moment;

typedef struct {
    sw_moment moment;
    size_t side;
} sw_sided_moment;

/* A zeroed one is empty, and has one stretch. */
typedef struct {
    SW_VEC(sw_sided_moment) moments;             /* for the caller to fill */
    size_t instances[SW_SIDES];                  /* likewise */
    sw_moment starts[2 * SW_DIFF_STRETCHES_MAX]; /* of all but the first */
    size_t start_count;
} sw_stretches;

/* Finds the starts, and frees the moments. */
void sw_stretches_cut(sw_stretches *stretches);

/* The stretch of any moment, from 0 to `start_count`. */
size_t sw_stretches_find(const sw_stretches *stretches, sw_moment moment);
