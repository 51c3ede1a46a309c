/* The wall time of spans, by how they nest: a flame graph for recordings that have calls in place of samples. */
#pragma once

#include "query/profile/profile.h"
#include "query/scan/scan.h"

/* Unlike other answers, it has just the part of each span that lies in the range, so that any stretch of a timeline
 * has its flame graph. Asynchronous spans are left out. Free the profile whatever the result. */
sw_status sw_span_profile(sw_scan *scan, sw_profile *profile, sw_error *error);
