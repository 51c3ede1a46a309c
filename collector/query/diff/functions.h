/* The functions of two profiles, and the rows of a comparison's table that each stack counts in. */
#pragma once

#include "query/diff/table.h"

typedef struct {
    sw_id code_frame;
    sw_sum self[SW_SIDES]; /* in the unit of the answer */
    sw_sum total[SW_SIDES];
    uint32_t self_row;  /* 0 if no stack ends in it */
    uint32_t total_row; /* 0 unless what it calls is large enough to be followed */
    uint32_t depth;     /* of its deepest outermost call */

    /* See moves.h. */
    bool self_has_moved;  /* to it or from it */
    bool total_has_moved; /* it is new or gone, and what it calls is not */
    sw_id moved_from;     /* the code frame from which it has taken most, or 0 */
} sw_diff_function;

/* A stack counts in `self_row`, and in the `total_row` of each link from its own through `caller` to 0. */
typedef struct {
    uint32_t self_row;
    uint32_t total_row; /* may be 0 */
    sw_id caller;       /* the next stack up that has a `total_row` */
} sw_diff_link;

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_diff_function) list; /* by name */
    SW_VEC(sw_diff_link) links;    /* by stack */
    size_t row_count;
} sw_diff_functions;

sw_status sw_diff_functions_build(sw_diff_functions *functions, sw_profile_pair *pair, sw_error *error);
void sw_diff_functions_free(sw_diff_functions *functions);
