/* A profile as a recording, which is what the formats' writers take. */
#pragma once

#include "model/recording.h"
#include "query/profile/profile_view.h"

/* Fills an empty recording with the selection's range, one sample type, and untimed samples in an order that depends
 * only on their stacks. A sum too large for one sample takes several in a row. Levels are rounded so that the total
 * stays right. */
sw_status sw_profile_export(sw_scan *scan, const sw_profile_spec *spec, sw_recording *recording, sw_error *error);
