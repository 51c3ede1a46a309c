/* The profiles of two selections over one set of symbols, so that a stack has the same id in both. */
#pragma once

#include "query/profile/profile_query.h"

enum {
    SW_BASE,
    SW_CANDIDATE,
    SW_SIDES
};

typedef struct {
    sw_scan *scan;
    const sw_sample_filter *filter; /* or NULL */
} sw_side;

/* One profile's values, apart from its symbols. */
typedef struct {
    const sw_sum *values; /* by stack */
    sw_sum total;
    sw_sum divisor;
} sw_profile_sums;

/* Start with sw_profile_init on `profile`. Everything else is zeroed. */
typedef struct {
    sw_profile profile; /* the symbols of both, and the candidate's values */
    sw_profile_sums sums[SW_SIDES];
    sw_sample_type type;
    SW_VEC(sw_sum) base_values;
} sw_profile_pair;

/* Fills in each scan's coverage. SW_ERR_MALFORMED if the type has another unit or kind on each side. */
sw_status sw_profile_pair_query(sw_profile_pair *pair, const sw_side *sides, sw_slice type, sw_error *error);

void sw_profile_pair_free(sw_profile_pair *pair);

static inline sw_profile_sums sw_profile_sums_of(const sw_profile *profile)
{
    return (sw_profile_sums){.values = profile->values.items, .total = profile->total, .divisor = profile->divisor};
}
