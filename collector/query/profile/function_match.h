/* Whether a stack passes through a function, or ends in it. */
#pragma once

#include "query/profile/stack_verdicts.h"

/* Whether `wanted` means a function that is shown as `name`: it is that name, or "name file:line:column" with the place
 * that tells the function from others of its name. One that has no such place is at ":0:0". */
bool sw_function_is_meant(const sw_symbols *symbols, const sw_function *function, sw_slice name, sw_slice wanted);

/* Start with `name` and `self`. Everything else is zeroed. */
typedef struct {
    sw_slice name; /* as for sw_function_is_meant */
    bool self;

    sw_stack_verdicts verdicts;
    SW_VEC(bool) stacks;
    SW_VEC(bool) code_frames;
    SW_VEC(uint8_t) functions; /* for the code frames that show their function's name */
    sw_buffer scratch;
} sw_function_match;

/* Brings `verdicts` to the visit's segment. */
sw_status sw_function_match_prepare(sw_function_match *match, sw_visit *visit, sw_error *error);

void sw_function_match_free(sw_function_match *match);
