#include "query/profile/function_match.h"

sw_status sw_function_match_prepare(sw_function_match *match, sw_visit *visit, sw_error *error)
{
    if (match->segment_serial == visit->segment_serial)
        return SW_OK;
    SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_CODE, &match->symbols, error));
    match->stacks.count = match->functions.count = match->code_frames.count = 0;
    if (!SW_VEC_EXTEND(&match->stacks, match->symbols->stacks.count) ||
        !SW_VEC_EXTEND(&match->functions, match->symbols->functions.count) ||
        !SW_VEC_EXTEND(&match->code_frames, match->symbols->code_frames.count))
        return SW_FAIL_MEMORY(error);
    match->stacks.items[0] = SW_MATCH_NO;
    match->segment_serial = visit->segment_serial;
    return SW_OK;
}

static bool ends_in_function(sw_function_match *match, sw_id stack)
{
    sw_id code_frame = match->symbols->stacks.items[stack].code_frame;
    const sw_code_frame *frame = &match->symbols->code_frames.items[code_frame];
    bool is_named = match->symbols->functions.items[frame->function].name && !(frame->flags & SW_CODE_FRAME_CUT);
    uint8_t *known = is_named ? &match->functions.items[frame->function] : &match->code_frames.items[code_frame];
    if (*known == SW_MATCH_UNKNOWN)
        *known = sw_slice_equal(sw_code_frame_name(match->symbols, code_frame, &match->scratch), match->name)
                     ? SW_MATCH_YES
                     : SW_MATCH_NO;
    return *known == SW_MATCH_YES;
}

bool sw_function_match_judge(sw_function_match *match, sw_id stack)
{
    const sw_stack *stacks = match->symbols->stacks.items;
    uint8_t *known = match->stacks.items;
    if (match->self)
        known[stack] = ends_in_function(match, stack) ? SW_MATCH_YES : SW_MATCH_NO;
    sw_id decisive = stack;
    while (known[decisive] == SW_MATCH_UNKNOWN) {
        if (ends_in_function(match, decisive))
            known[decisive] = SW_MATCH_YES;
        else
            decisive = stacks[decisive].parent;
    }
    for (; stack != decisive; stack = stacks[stack].parent)
        known[stack] = known[decisive];
    return known[decisive] == SW_MATCH_YES;
}

void sw_function_match_free(sw_function_match *match)
{
    SW_VEC_FREE(&match->stacks);
    SW_VEC_FREE(&match->functions);
    SW_VEC_FREE(&match->code_frames);
    sw_buffer_free(&match->scratch);
}
