#include "query/profile/function_match.h"

#include <inttypes.h>
#include <stdio.h>

bool sw_function_is_meant(const sw_symbols *symbols, const sw_function *function, sw_slice name, sw_slice wanted)
{
    if (wanted.size <= name.size)
        return sw_slice_equal(name, wanted);
    if (wanted.data[name.size] != ' ' || !sw_slice_equal(name, sw_slice_of(wanted.data, name.size)))
        return false;
    const sw_function *placed = function->flags & SW_FUNCTION_LOCAL_NAME ? function : &(sw_function){0};
    sw_slice file = sw_symbols_string(symbols, placed->file);
    sw_slice place = sw_slice_after(wanted, name.size + 1);
    char numbers[sizeof ":4294967295:4294967295"];
    (void)snprintf(numbers, sizeof numbers, ":%" PRIu32 ":%" PRIu32, placed->start_line, placed->start_column);
    return place.size > file.size && sw_slice_equal(file, sw_slice_of(place.data, file.size)) &&
           sw_slice_is(sw_slice_after(place, file.size), numbers);
}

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
    const sw_function *function = &match->symbols->functions.items[frame->function];
    bool is_named = function->name && !(frame->flags & SW_CODE_FRAME_CUT);
    uint8_t *known = is_named ? &match->functions.items[frame->function] : &match->code_frames.items[code_frame];
    if (*known == SW_MATCH_UNKNOWN) {
        sw_slice name = sw_code_frame_name(match->symbols, code_frame, &match->scratch);
        *known = sw_function_is_meant(match->symbols, function, name, match->name) ? SW_MATCH_YES : SW_MATCH_NO;
    }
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
