/* A profile as a recording, which is what the formats' writers take. */
#pragma once

#include "model/recording.h"
#include "query/profile/profile.h"

/* Fills an empty recording with one sample type, and with untimed samples in an order that depends only on their
 * stacks. A sum too large for one sample takes several in a row. Levels are rounded so that the total stays right. */
sw_status sw_profile_to_recording(const sw_profile *profile, sw_sample_type type, sw_recording *recording,
                                  sw_error *error);
