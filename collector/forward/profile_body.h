/* The body of a message of the kind `profile`: which functions it lists, and what it says of the others. */
#pragma once

#include "forward/windows.h"
#include "query/profile/top.h"

/* Gives the draft a body with all but its functions. `profile` holds the window's stacks. */
void sw_profile_body_describe(const sw_window *window, const sw_profile *profile, sw_draft *draft);

/* Lists the `count` largest functions by self value and the `count` largest by total. Deep stacks can fill the latter
 * with the same few callers, so up to ten times as many are listed while their callees have 1% of the profile's total.
 * `top` is in order of self value. It may be called again with a smaller count. */
void sw_profile_body_list(const sw_profile *profile, const sw_top *top, size_t count, sw_draft *draft);
