/* Which functions are the cause of what changed.
 *
 * A function is blamed for its own code first. It is blamed for its total only where that changed through many small
 * callees, none of which can be blamed alone, and it is the innermost function that holds them. */
#pragma once

#include "query/diff/dilution.h"

/* A tenth of the total is a large change for any one function. Data whose margins are wider cannot rule one out. */
#define SW_DIFF_RESOLUTION_MAX 0.1

typedef enum {
    SW_FINDING_NONE,
    SW_FINDING_REGRESSED,
    SW_FINDING_IMPROVED,
    SW_FINDING_DISPLACED, /* its share moved, but only as those of the unchanged functions did */
    SW_FINDING_MOVED,     /* it gave cost to another function or took some over, and changed no further */
    SW_FINDINGS,
} sw_finding;

typedef struct {
    const sw_diff_function *function; /* NULL for the whole */
    sw_estimate estimate;             /* of its self value, or of its total if `by_total` */
    bool by_total;
    sw_finding finding;
    bool is_suspect; /* it doubled and grew by a large part of the total, yet within its margin, as a spike does */
    double blamed;   /* the part of the change that is its own and no other's */
} sw_blame;

typedef struct {
    const sw_profile_pair *pair;
    const sw_diff_functions *functions;
    const sw_estimate *estimates; /* by row */
    sw_dilution dilution;
    double change_min; /* in the measure */
    double whole;      /* what "the total" is for thresholds, likewise */
    bool is_cohort;    /* the candidate is a part of the same uploads as the base */
} sw_evidence;

/* From the values of a side's profile to the measure. */
double sw_evidence_scale(const sw_evidence *evidence, size_t side);

/* Judges one estimate on its own. */
sw_blame sw_blame_estimate(const sw_evidence *evidence, const sw_estimate *estimate);

/* Fills `blames`, which runs beside the functions. False when memory runs out. */
bool sw_blame_functions(const sw_evidence *evidence, sw_blame *blames);

/* Moves the `limit` most notable to the front: regressions and suspects, the rest by size, then improvements. */
void sw_blames_rank(sw_blame *blames, size_t count, size_t limit);

static inline bool sw_blame_is_significant(const sw_blame *blame)
{
    return blame->finding == SW_FINDING_REGRESSED || blame->finding == SW_FINDING_IMPROVED;
}
