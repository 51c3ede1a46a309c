/* The profile of one sample type over a selection. */
#pragma once

#include "query/profile/profile.h"
#include "query/profile/sample_filter.h"

/* Adds the selected samples to an empty profile, and fills in the scan's coverage. `filter` may be NULL. `found` is
 * what `type` turned out to mean, and borrows from the profile. */
sw_status sw_profile_query(sw_scan *scan, sw_slice type, const sw_sample_filter *filter, sw_profile *profile,
                           sw_sample_type *found, sw_error *error);
