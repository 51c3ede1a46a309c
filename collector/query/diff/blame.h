/* Which functions are the cause of what changed.
 *
 * A function is blamed for its own code first. It is blamed for its total only where that changed through many small
 * callees, none of which can be blamed alone, and it is the innermost function that holds them. */
#pragma once

#include "query/diff/dilution.h"

typedef enum {
    SW_FINDING_NONE,
    SW_FINDING_REGRESSED,
    SW_FINDING_IMPROVED,
    SW_FINDING_DISPLACED, /* its share moved, but only as those of the unchanged functions did */
} sw_finding;

typedef struct {
    const sw_diff_function *function; /* NULL for the whole */
    sw_estimate estimate;             /* of its self value, or of its total if `by_total` */
    bool by_total;
    sw_finding finding;
    double blamed; /* the part of the change that is its own and no other's */
} sw_blame;

typedef struct {
    const sw_profile_pair *pair;
    const sw_diff_functions *functions;
    const sw_estimate *estimates; /* by row */
    sw_dilution dilution;
    double change_min; /* in the measure */
} sw_evidence;

/* Judges one estimate on its own. */
sw_blame sw_blame_estimate(const sw_evidence *evidence, const sw_estimate *estimate);

/* Fills `blames`, which runs beside the functions. False when memory runs out. */
bool sw_blame_functions(const sw_evidence *evidence, sw_blame *blames);

/* Moves the `limit` most notable to the front, worst first. */
void sw_blames_rank(sw_blame *blames, size_t count, size_t limit);

static inline bool sw_blame_is_significant(const sw_blame *blame)
{
    return blame->finding == SW_FINDING_REGRESSED || blame->finding == SW_FINDING_IMPROVED;
}
