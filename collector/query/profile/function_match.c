#include "query/profile/function_match.h"

enum {
    UNKNOWN,
    NO,
    YES
};

sw_status sw_function_match_prepare(sw_function_match *match, sw_visit *visit, sw_error *error)
{
    if (match->segment_serial == visit->segment_serial)
        return SW_OK;
    SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_CODE, &match->symbols, error));
    match->stacks.count = match->code_frames.count = 0;
    if (!SW_VEC_EXTEND(&match->stacks, match->symbols->stacks.count) ||
        !SW_VEC_EXTEND(&match->code_frames, match->symbols->code_frames.count))
        return SW_FAIL_MEMORY(error);
    match->stacks.items[0] = NO;
    match->segment_serial = visit->segment_serial;
    return SW_OK;
}

static bool ends_in_function(sw_function_match *match, sw_id stack)
{
    sw_id code_frame = match->symbols->stacks.items[stack].code_frame;
    uint8_t *known = &match->code_frames.items[code_frame];
    if (*known == UNKNOWN)
        *known =
            sw_slice_equal(sw_code_frame_name(match->symbols, code_frame, &match->scratch), match->name) ? YES : NO;
    return *known == YES;
}

bool sw_function_match_test(sw_function_match *match, sw_id stack)
{
    if (match->self)
        return stack && ends_in_function(match, stack);

    const sw_stack *stacks = match->symbols->stacks.items;
    uint8_t *known = match->stacks.items;
    sw_id decisive = stack;
    while (known[decisive] == UNKNOWN) {
        if (ends_in_function(match, decisive))
            known[decisive] = YES;
        else
            decisive = stacks[decisive].parent;
    }
    for (; stack != decisive; stack = stacks[stack].parent)
        known[stack] = known[decisive];
    return known[decisive] == YES;
}

void sw_function_match_free(sw_function_match *match)
{
    SW_VEC_FREE(&match->stacks);
    SW_VEC_FREE(&match->code_frames);
    sw_buffer_free(&match->scratch);
}
