/* Finds the files that one process wrote one after another, with counters that run from its start. Added up as they
 * are, they would count the same allocations once for each file. */
#pragma once

#include "cli/push_plan.h"

/* Marks such files in a plan that is in order, and says on standard error what it found. */
void sw_push_processes_find(sw_push_plan *plan, const sw_upload_options *options);
