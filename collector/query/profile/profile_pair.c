#include "query/profile/profile_pair.h"

#include "query/scan/types.h"

static bool set_base_aside(sw_profile_pair *pair)
{
    sw_profile *profile = &pair->profile;
    size_t count = profile->values.count;
    if (!SW_VEC_EXTEND(&pair->base_values, count))
        return false;
    memcpy(pair->base_values.items, profile->values.items, count * sizeof(sw_sum));
    memset(profile->values.items, 0, count * sizeof(sw_sum));
    pair->sums[SW_BASE] = sw_profile_sums_of(profile);
    profile->total = profile->truncated = profile->unsymbolized = profile->unsampled = 0;
    profile->divisor = 1;
    return true;
}

sw_status sw_profile_pair_query(sw_profile_pair *pair, const sw_side *sides, sw_slice type, sw_error *error)
{
    const sw_side *base = &sides[SW_BASE];
    const sw_side *candidate = &sides[SW_CANDIDATE];
    sw_sample_type base_type;
    SW_TRY(sw_profile_query(base->scan, type, base->filter, &pair->profile, &base_type, error));
    if (!set_base_aside(pair))
        return SW_FAIL_MEMORY(error);
    SW_TRY(sw_profile_query(candidate->scan, type, candidate->filter, &pair->profile, &pair->type, error));
    if (!SW_VEC_EXTEND(&pair->base_values, pair->profile.values.count))
        return SW_FAIL_MEMORY(error);
    pair->sums[SW_BASE].values = pair->base_values.items;
    pair->sums[SW_CANDIDATE] = sw_profile_sums_of(&pair->profile);

    /* The type of a side without uploads is only a guess. */
    if (sw_scan_coverage(candidate->scan)->uploads == 0)
        pair->type = base_type;
    if (sw_scan_coverage(base->scan)->uploads == 0 ||
        (base_type.kind == pair->type.kind && sw_slice_equal(base_type.unit, pair->type.unit)))
        return SW_OK;
    return SW_FAIL(error, SW_ERR_MALFORMED,
                   "parameter type: \"%.*s\" counts %.*s (%s) in the base but %.*s (%s) in the candidate",
                   SW_QUOTE(type), SW_QUOTE(base_type.unit), sw_type_kind_name(base_type.kind),
                   SW_QUOTE(pair->type.unit), sw_type_kind_name(pair->type.kind));
}

void sw_profile_pair_free(sw_profile_pair *pair)
{
    sw_profile_free(&pair->profile);
    SW_VEC_FREE(&pair->base_values);
}
