#include "store/chunk/call_paths.h"

#include "base/key_set.h"

static sw_identity identify_frame(const sw_symbols *symbols, sw_id id, sw_buffer *scratch)
{
    const sw_code_frame *frame = &symbols->code_frames.items[id];
    const sw_function *function = &symbols->functions.items[frame->function];
    uint32_t facts[5] = {frame->flags & SW_CODE_FRAME_CUT, function->name != 0, function->flags};
    sw_identity identity = sw_identity_add((sw_identity){0}, sw_code_frame_name(symbols, id, scratch));
    if (function->flags & SW_FUNCTION_LOCAL_NAME) {
        facts[3] = function->start_line;
        facts[4] = function->start_column;
        identity = sw_identity_add(identity, sw_symbols_string(symbols, function->file));
    }
    return sw_identity_add(identity, sw_slice_of(facts, sizeof facts));
}

/* By stack; NULL when memory runs out. */
static sw_identity *identify_stacks(const sw_symbols *symbols)
{
    sw_identity *frames = sw_alloc(symbols->code_frames.count, sizeof *frames);
    sw_identity *stacks = frames ? sw_alloc(symbols->stacks.count, sizeof *stacks) : NULL;
    sw_buffer scratch = {0};
    for (sw_id id = 0; stacks && id < symbols->code_frames.count; id++)
        frames[id] = identify_frame(symbols, id, &scratch);
    for (size_t id = 1; stacks && id < symbols->stacks.count; id++) {
        sw_stack stack = symbols->stacks.items[id];
        stacks[id] = sw_identity_add(stacks[stack.parent], sw_slice_of(&frames[stack.code_frame], sizeof *frames));
    }
    if (scratch.failed) {
        sw_free(stacks);
        stacks = NULL;
    }
    sw_buffer_free(&scratch);
    sw_free(frames);
    return stacks;
}

static bool number_paths(const sw_handles *handles, const sw_identity *by_stack, sw_key_set *seen, sw_chunk_paths *made)
{
    for (size_t handle = 0; handle < handles->count; handle++) {
        size_t number = sw_key_set_add(seen, sw_slice_of(&by_stack[handles->items[handle]], sizeof *by_stack));
        if (number == SW_NO_KEY)
            return false;
        made->numbers[handle] = (sw_id)number;
    }
    made->stacks = sw_alloc(seen->keys.count, sizeof *made->stacks);
    made->identities = sw_alloc(seen->keys.count, sizeof *made->identities);
    if (!made->stacks || !made->identities)
        return false;
    for (size_t handle = 0; handle < handles->count; handle++) {
        made->stacks[made->numbers[handle]] = handles->items[handle];
        made->identities[made->numbers[handle]] = by_stack[handles->items[handle]];
    }
    made->paths = (sw_call_paths){.count = seen->keys.count, .stacks = made->stacks, .identities = made->identities};
    return true;
}

bool sw_chunk_paths_make(const sw_decoded_symbols *decoded, sw_chunk_paths *made)
{
    const sw_handles *handles = &decoded->handles[SW_SYMBOL_STACK];
    made->handle_count = handles->count;
    made->numbers = sw_alloc(handles->count, sizeof *made->numbers);
    sw_identity *by_stack = made->numbers ? identify_stacks(&decoded->symbols) : NULL;
    sw_key_set seen = {0};
    bool fits = by_stack && number_paths(handles, by_stack, &seen, made);
    sw_key_set_free(&seen);
    sw_free(by_stack);
    return fits;
}

size_t sw_chunk_paths_bytes(const sw_chunk_paths *paths)
{
    return paths->handle_count * sizeof(sw_id) + paths->paths.count * (sizeof(sw_id) + sizeof(sw_identity));
}

void sw_chunk_paths_free(sw_chunk_paths *paths)
{
    sw_free(paths->numbers);
    sw_free(paths->stacks);
    sw_free(paths->identities);
}
