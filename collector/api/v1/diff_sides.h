/* The two selections of a comparison. The candidate's parameters are the usual ones; the base's have "base_" in front,
 * and each defaults to the candidate's. */
#pragma once

#include "api/v1/cohort_params.h"
#include "api/v1/query_params.h"
#include "query/profile/profile_pair.h"

/* For a route's `parameters`. */
#define SW_SIDES_PARAMETERS                                                             \
    SW_SELECTION_PARAMETERS " base_selector base_from base_until " SW_COHORT_PARAMETERS \
                            " base_cohort base_span base_span_min base_span_max base_outside"

#define SW_SIDE_PARAMETERS_MAX 8

/* It must not move. */
typedef struct {
    sw_query queries[SW_SIDES];
    sw_cohort *cohorts[SW_SIDES];
    sw_side sides[SW_SIDES];
    bool cohort_to_rest; /* the base differs only in lying outside the cohort */

    sw_request base_request;
    sw_parameter base_parameters[SW_SIDE_PARAMETERS_MAX];
} sw_diff_sides;

/* Close them whatever the result. */
sw_status sw_diff_sides_open(sw_diff_sides *sides, const sw_request *request, sw_error *error);
void sw_diff_sides_close(sw_diff_sides *sides);
