/* The profile of one sample type over a selection. */
#pragma once

#include "query/profile/profile.h"
#include "query/profile/samples.h"

/* Adds the selected samples to an empty profile, and fills in the scan's coverage. `filter` may be NULL. `found` is
 * what `type` turned out to mean, and borrows from the profile. */
sw_status sw_profile_query(sw_scan *scan, sw_slice type, const sw_sample_filter *filter, sw_profile *profile,
                           sw_sample_type *found, sw_error *error);

/* One cursor's part of that: adds the samples of its segments, and leaves the type unsettled and the sums undivided.
 * The reader has its levels. sw_profile_merge and sw_scan_merge join the parts. */
sw_status sw_profile_add_samples(sw_scan *scan, sw_sample_reader *reader, sw_profile *profile, sw_error *error);
