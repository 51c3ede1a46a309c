/* Finds in the candidate the code of the base whose line, folder, hash, serial number or address has changed. */
#pragma once

#include "query/profile/profile_pair.h"

/* A zeroed one has matched nothing. */
typedef struct {
    SW_VEC(uint32_t) families; /* by code frame: those with one sw_code_key share a number, which follows its order */
    SW_VEC(sw_id) stacks;      /* what each stack of the base has become; empty if none has changed */
} sw_matching;

/* Gives such code the candidate's code frames, and moves the base's values to the stacks that result. */
sw_status sw_matching_apply(sw_matching *matching, sw_profile_pair *pair, sw_error *error);

/* Where the samples of a side that have this stack count. */
static inline sw_id sw_matching_stack(const sw_matching *matching, size_t side, sw_id stack)
{
    return side == SW_BASE && stack < matching->stacks.count ? matching->stacks.items[stack] : stack;
}

void sw_matching_free(sw_matching *matching);
