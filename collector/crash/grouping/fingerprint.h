/* Fills in the variables of a crash's fingerprint, such as {{ transaction }} and {{ tags.region }}. */
#pragma once

#include "crash/grouping/facts.h"

/* Appends the fingerprint. `top` is the code frame that {{ function }} and the like tell of, or NULL. A variable that
 * is not known stays as it is written. Returns whether {{ default }} is among them. */
bool sw_fingerprint_fill(const sw_crash_facts *facts, const sw_crash_frame *top, sw_buffer *out);
