/* Waits as a profile of time blocked. A stack runs from the root holder through the holders in between to the waiter.
 * Each of them is its own stack where it has one, and otherwise its method. */
#pragma once

#include "query/profile/profile.h"
#include "query/scan/scan.h"

/* Makes a profile of the selection's waits. Free it whatever the result. */
sw_status sw_contention_profile(sw_scan *scan, bool main_thread_only, sw_profile *profile, sw_error *error);
