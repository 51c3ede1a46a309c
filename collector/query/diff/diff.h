/* Compares two selections function by function, and gives a verdict. docs/comparing.md describes it. */
#pragma once

#include "query/diff/blame.h"

/* A tenth of the total is a large change for any one function. Data whose margins are wider cannot rule one out. */
#define SW_DIFF_RESOLUTION_MAX 0.1

typedef enum {
    SW_PER_SHARE,
    SW_PER_INSTANCE_SECOND,
    SW_PER_COUNTER,
} sw_diff_measure;

/* By measure, and then NULL. */
extern const char *const sw_diff_measure_names[];

typedef struct {
    sw_slice type;
    sw_diff_measure measure;
    sw_slice counter;    /* for SW_PER_COUNTER */
    double confidence;   /* that all the intervals hold at once */
    double change_min;   /* as a part of the base's total: nothing is blamed for less */
    bool cohort_to_rest; /* the sides are parts of the same uploads, so a function that stands out is the answer */
} sw_diff_options;

typedef enum {
    SW_VERDICT_TOO_LITTLE_DATA,
    SW_VERDICT_UNCHANGED,
    SW_VERDICT_REGRESSED,
    SW_VERDICT_IMPROVED,
} sw_diff_verdict;

/* Start with `options`, and sw_profile_init on `pair.profile`. Everything else is zeroed. It must not move. */
typedef struct {
    sw_diff_options options;
    sw_profile_pair pair;

    sw_diff_functions functions;
    sw_diff_table table;
    sw_noise noise;
    SW_VEC(sw_estimate) estimates;
    SW_VEC(sw_blame) blames;
    sw_blame overall;

    sw_diff_verdict verdict;
    sw_error reason;
    /* As parts of the base's total. */
    double regression;
    double resolution; /* the widest margin of what is not blamed, the total included */
    sw_cut noisiest;   /* what that margin comes from */
} sw_diff;

/* Call sw_profile_pair_query on `pair` first, with the same sides. */
sw_status sw_diff_judge(sw_diff *diff, const sw_side sides[SW_SIDES], sw_error *error);

/* For a resolution over SW_DIFF_RESOLUTION_MAX: where the noise comes from, and what would lessen it. */
void sw_diff_explain_resolution(const sw_diff *diff, sw_error *text);

void sw_diff_free(sw_diff *diff);

static inline const char *sw_side_name(size_t side)
{
    return side == SW_BASE ? "base" : "candidate";
}
