/* Compares two selections function by function, and gives a verdict. */
#pragma once

#include "query/diff/blame.h"
#include "query/diff/matching.h"
#include "query/timeline/cohort.h"

#define SW_DIFF_USUAL_CONFIDENCE 0.99
#define SW_DIFF_USUAL_CHANGE_MIN 0.001

typedef enum {
    SW_PER_SHARE,
    SW_PER_INSTANCE_SECOND,
    SW_PER_COUNTER,
} sw_diff_measure;

/* By measure, and then NULL. */
extern const char *const sw_diff_measure_names[];

/* What the base is. In all but the last, its scan must select what the candidate's does. */
typedef enum {
    SW_BASE_IS_REST,         /* the samples that the candidate's cohort leaves out; all of them if it has none */
    SW_BASE_HAS_SAME_COHORT, /* inside or outside the candidate's cohort, as the base's own `outside` says */
    SW_BASE_IS_SEPARATE,
} sw_diff_base;

typedef struct {
    sw_scan *scans[SW_SIDES]; /* each with its own coverage, which is filled in */
    sw_cohort_spec cohorts[SW_SIDES];
    sw_diff_base base;
    sw_slice type;
    sw_detail detail;
    bool script_leaves;

    bool wants_verdict; /* otherwise the result is only the two profiles, and the rest is not read */
    sw_diff_measure measure;
    bool measure_by_type; /* instead: a level per instance, and an amount in shares. The result's spec says which */
    sw_slice counter;     /* for SW_PER_COUNTER */
    double confidence;    /* that all the intervals hold at once */
    double change_min;    /* as a part of the base's total: nothing is blamed for less */
    size_t limit;         /* on the functions that are ranked */
} sw_diff_spec;

typedef enum {
    SW_VERDICT_TOO_LITTLE_DATA,
    SW_VERDICT_UNCHANGED,
    SW_VERDICT_REGRESSED,
    SW_VERDICT_IMPROVED,
} sw_diff_verdict;

extern const char *const sw_diff_verdict_names[];

/* It must not move. */
typedef struct {
    sw_diff_spec spec;
    sw_cohort *cohorts[SW_SIDES];
    sw_side sides[SW_SIDES];
    bool cohort_to_rest; /* the sides are parts of the same uploads, so a function that stands out is the answer */
    sw_profile_pair pair;
    sw_matching matching;
    sw_coverage coverage; /* of both sides */

    /* The rest is set with `wants_verdict`. */
    sw_diff_functions functions;
    sw_diff_table table;
    sw_noise noise;
    SW_VEC(sw_estimate) estimates;
    SW_VEC(sw_blame) blames; /* the `limit` most notable come first, as sw_blames_rank orders them */
    sw_blame overall;

    sw_diff_verdict verdict;
    sw_error reason;
    /* As parts of the base's total. */
    double regression;
    double resolution; /* the widest margin of what is not blamed, the total included */
    sw_cut noisiest;   /* what that margin comes from */
} sw_diff;

/* Free the comparison whatever the result. */
sw_status sw_diff_run(sw_diff *diff, const sw_diff_spec *spec, sw_error *error);

/* For a resolution over SW_DIFF_RESOLUTION_MAX: where the noise comes from, and what would lessen it. */
void sw_diff_explain_resolution(const sw_diff *diff, sw_error *text);

#define SW_DIFF_PART_TEXT_SIZE 64

/* "12.5% of the total", or "40 times the base's total". */
const char *sw_diff_describe_part(double part, char out[SW_DIFF_PART_TEXT_SIZE]);

void sw_diff_free(sw_diff *diff);

static inline const char *sw_side_name(size_t side)
{
    return side == SW_BASE ? "base" : "candidate";
}
