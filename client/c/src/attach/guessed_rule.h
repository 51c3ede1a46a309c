/* Rules for x86-64 code that has neither unwind tables nor frame pointers. */
#pragma once

#include "attach/address_space.h"
#include "stack/walk.h"

/* For the walk's address, which is in `mapping` and has no rule of its own. SW_CFA_NO_RULE leaves it to the frame
 * pointer. */
sw_unwind_rule sw_guess_rule(sw_address_space *space, const sw_mapping *mapping, const sw_walk *walk);
