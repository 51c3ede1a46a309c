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

enum {
    UNJUDGED,
    OTHER,
    MEANT
};

static bool shows_function(sw_function_match *match, const sw_symbols *symbols, sw_id code_frame)
{
    const sw_code_frame *frame = &symbols->code_frames.items[code_frame];
    const sw_function *function = &symbols->functions.items[frame->function];
    uint8_t own = UNJUDGED;
    uint8_t *known =
        function->name && !(frame->flags & SW_CODE_FRAME_CUT) ? &match->functions.items[frame->function] : &own;
    if (*known == UNJUDGED) {
        sw_slice name = sw_code_frame_name(symbols, code_frame, &match->scratch);
        *known = sw_function_is_meant(symbols, function, name, match->name) ? MEANT : OTHER;
    }
    return *known == MEANT;
}

static sw_status judge_stacks(void *context, sw_visit *visit, const bool **by_stack, sw_error *error)
{
    sw_function_match *match = context;
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_CODE, &symbols, error));
    match->stacks.count = match->functions.count = match->code_frames.count = 0;
    if (!SW_VEC_EXTEND(&match->stacks, symbols->stacks.count) ||
        !SW_VEC_EXTEND(&match->functions, symbols->functions.count) ||
        !SW_VEC_EXTEND(&match->code_frames, symbols->code_frames.count))
        return SW_FAIL_MEMORY(error);
    bool *frames = match->code_frames.items;
    for (sw_id id = 0; id < symbols->code_frames.count; id++) {
        frames[id] = shows_function(match, symbols, id);
        if (match->scratch.failed)
            return SW_FAIL_MEMORY(error);
    }
    bool *stacks = match->stacks.items;
    for (size_t id = 1; id < symbols->stacks.count; id++) {
        sw_stack stack = symbols->stacks.items[id];
        stacks[id] = frames[stack.code_frame] | (stacks[stack.parent] & !match->self);
    }
    *by_stack = stacks;
    return SW_OK;
}

sw_status sw_function_match_prepare(sw_function_match *match, sw_visit *visit, sw_error *error)
{
    return sw_stack_verdicts_prepare(&match->verdicts, visit, judge_stacks, match, error);
}

void sw_function_match_free(sw_function_match *match)
{
    sw_stack_verdicts_free(&match->verdicts);
    SW_VEC_FREE(&match->stacks);
    SW_VEC_FREE(&match->functions);
    SW_VEC_FREE(&match->code_frames);
    sw_buffer_free(&match->scratch);
}
