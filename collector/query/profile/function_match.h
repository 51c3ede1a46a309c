/* Whether a stack passes through a function, or ends in it. Each stack and code frame of a segment is judged once. */
#pragma once

#include "query/scan/scan.h"

/* Whether `wanted` means a function that is shown as `name`: it is that name, or "name file:line:column" with the place
 * that tells the function from others of its name. One that has no such place is at ":0:0". */
bool sw_function_is_meant(const sw_symbols *symbols, const sw_function *function, sw_slice name, sw_slice wanted);

/* Start with `name` and `self`. Everything else is zeroed. */
typedef struct {
    sw_slice name; /* as for sw_function_is_meant */
    bool self;

    uint64_t segment_serial;
    const sw_symbols *symbols;
    SW_VEC(uint8_t) stacks;
    SW_VEC(uint8_t) functions; /* for the code frames that show their function's name */
    SW_VEC(uint8_t) code_frames;
    sw_buffer scratch; /* its `failed` tells when memory ran out */
} sw_function_match;

/* Call it before testing stacks of the visit's segment. */
sw_status sw_function_match_prepare(sw_function_match *match, sw_visit *visit, sw_error *error);

enum {
    SW_MATCH_UNKNOWN,
    SW_MATCH_NO,
    SW_MATCH_YES
};

bool sw_function_match_judge(sw_function_match *match, sw_id stack);

static inline bool sw_function_match_test(sw_function_match *match, sw_id stack)
{
    uint8_t known = match->stacks.items[stack];
    return known == SW_MATCH_UNKNOWN ? sw_function_match_judge(match, stack) : known == SW_MATCH_YES;
}

void sw_function_match_free(sw_function_match *match);
