/* The profile of one sample type over a selection. */
#pragma once

#include "query/profile/packed_stacks.h"
#include "query/profile/samples.h"

/* Adds the selected samples to an empty profile, and fills in the scan's coverage. `filter` may be NULL. `found` is
 * what `type` turned out to mean, and borrows from the profile. */
sw_status sw_profile_query(sw_scan *scan, sw_slice type, const sw_sample_filter *filter, sw_profile *profile,
                           sw_sample_type *found, sw_error *error);

/* What to do with stacks that outgrow SW_SHARE_QUERY_STACKS. */
typedef struct {
    /* Adds what the answer needs of them. Several threads may call it at once. False when memory runs out. */
    bool (*pack)(const void *context, const sw_profile *part, sw_packed_stacks *packed);
    const void *context;
    sw_packed_stacks *packed; /* empty at first. If it does not stay so, the profile is left with only its totals */
} sw_packing;

/* The same. `packing` may be NULL. */
sw_status sw_profile_query_packing(sw_scan *scan, sw_slice type, const sw_sample_filter *filter,
                                   const sw_packing *packing, sw_profile *profile, sw_sample_type *found,
                                   sw_error *error);
