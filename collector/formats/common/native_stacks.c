/* An address space is a persistent treap of boundaries, each of which says what is mapped from there to the next. A
 * change copies one or two paths, so a fork costs nothing and a mapping takes logarithmic time in any order. */
#include "formats/common/native_stacks.h"

#include "base/keyed_table.h"
#include "formats/common/words.h"

struct sw_address_space {
    uint64_t start;
    sw_code_mapping mapping;
    sw_address_space *lower;
    sw_address_space *higher;
};

sw_code_mapping sw_address_space_find(const sw_address_space *space, uint64_t address)
{
    sw_code_mapping found = {0};
    while (space) {
        if (space->start <= address)
            found = space->mapping;
        space = space->start <= address ? space->higher : space->lower;
    }
    return found;
}

static sw_address_space *copy_node(sw_native_stacks *stacks, sw_address_space node)
{
    sw_address_space *copy = sw_arena_alloc(&stacks->spaces, 1, sizeof *copy);
    if (copy)
        *copy = node;
    else
        sw_recording_fail(stacks->recording);
    return copy;
}

/* The boundaries below `address`, or those above it. All nodes along the side that was cut are new. */
static sw_address_space *part_of(sw_native_stacks *stacks, const sw_address_space *space, uint64_t address, bool below)
{
    sw_address_space *part = NULL;
    for (sw_address_space **link = &part; space;) {
        if (below ? space->start >= address : space->start <= address) {
            space = below ? space->lower : space->higher;
            continue;
        }
        if (!(*link = copy_node(stacks, *space)))
            break;
        link = below ? &(*link)->higher : &(*link)->lower;
        space = *link;
        *link = NULL;
    }
    return part;
}

/* Changes the nodes along the two sides that meet. */
static sw_address_space *join(sw_address_space *low, sw_address_space *high)
{
    sw_address_space *root = NULL;
    sw_address_space **link = &root;
    while (low && high) {
        if (sw_hash_pair(low->start, 0) > sw_hash_pair(high->start, 0)) {
            *link = low;
            link = &low->higher;
            low = *link;
        } else {
            *link = high;
            link = &high->lower;
            high = *link;
        }
    }
    *link = low ? low : high;
    return root;
}

const sw_address_space *sw_native_stacks_map(sw_native_stacks *stacks, const sw_address_space *space, uint64_t start,
                                             uint64_t end, sw_code_mapping mapping)
{
    if (start >= end)
        return space;
    sw_address_space *first = copy_node(stacks, (sw_address_space){.start = start, .mapping = mapping});
    sw_address_space *last =
        copy_node(stacks, (sw_address_space){.start = end, .mapping = sw_address_space_find(space, end)});
    return join(join(part_of(stacks, space, start, true), first), join(last, part_of(stacks, space, end, false)));
}

uint32_t sw_native_stacks_add_file(sw_native_stacks *stacks, sw_code_file file)
{
    size_t number = sw_key_set_add(&stacks->file_keys, sw_slice_of(&file, sizeof file));
    if (number < stacks->files.count || (number == stacks->files.count && SW_VEC_PUSH(&stacks->files, file)))
        return (uint32_t)number + 1;
    sw_recording_fail(stacks->recording);
    return 0;
}

sw_id sw_native_module(sw_recording *recording, sw_slice path, sw_id build_id)
{
    if (sw_slice_starts_with(path, "[") && sw_slice_ends_with(path, "]"))
        path = sw_slice_of(path.data + 1, path.size - 2);
    return sw_intern_module(&recording->interner, (sw_module){sw_recording_string(recording, path), build_id});
}

static void add_code_frames(sw_native_stacks *stacks, sw_code_mapping mapping, sw_native_frame frame, bool is_innermost)
{
    sw_recording *recording = stacks->recording;
    sw_code_frame bare = {.offset = frame.address + mapping.bias};
    if (!frame.is_return && !is_innermost)
        bare.flags = SW_TRUST_CONTEXT << SW_CODE_FRAME_TRUST_SHIFT;
    if (frame.in_kernel)
        bare.category = sw_word(recording, "kernel");
    size_t before = stacks->code_frames.count;
    if (mapping.file) {
        sw_code_file file = stacks->files.items[mapping.file - 1];
        if (file.kind == SW_CODE_COMPILED_AT_RUN_TIME)
            bare.category = sw_word(recording, "jit");
        else
            bare.module =
                sw_native_module(recording, sw_symbols_string(&recording->interner.symbols, file.path), file.build_id);
        bare.flags |= file.kind == SW_CODE_IN_KERNEL ? SW_CODE_FRAME_FROM_BASE : 0;
        stacks->lacks_build_ids |= file.kind == SW_CODE_IN_FILE && !file.build_id;
    }
    if (stacks->local)
        stacks->local->name(stacks->local, stacks, mapping.file, frame, bare, &stacks->code_frames);
    if (stacks->code_frames.count == before &&
        !SW_VEC_PUSH(&stacks->code_frames, sw_intern_code_frame(&recording->interner, bare)))
        sw_recording_fail(recording);
}

static sw_id call(sw_native_stacks *stacks, sw_id parent, sw_native_frame frame, bool is_innermost)
{
    sw_code_mapping mapping = sw_address_space_find(frame.in_kernel ? stacks->kernel : stacks->user, frame.address);
    bool is_own = !mapping.file || stacks->files.items[mapping.file - 1].kind == SW_CODE_COMPILED_AT_RUN_TIME;
    const uint64_t key[] = {frame.address + mapping.bias,
                            sw_keyed_table_pair(mapping.file, is_own * stacks->process_id),
                            frame.is_return + 2U * frame.in_kernel + 4U * is_innermost};
    size_t place = sw_key_set_add(&stacks->places, sw_slice_of(key, sizeof key));
    if (place == stacks->place_ends.count) {
        add_code_frames(stacks, mapping, frame, is_innermost);
        (void)SW_VEC_PUSH(&stacks->place_ends, stacks->code_frames.count);
    }
    if (place >= stacks->place_ends.count || sw_recording_failed(stacks->recording)) {
        sw_recording_fail(stacks->recording);
        return 0;
    }
    for (size_t i = place ? stacks->place_ends.items[place - 1] : 0; i < stacks->place_ends.items[place]; i++)
        parent = sw_intern_stack(&stacks->recording->interner, parent, stacks->code_frames.items[i]);
    return parent;
}

sw_id sw_native_stacks_take(sw_native_stacks *stacks, bool is_cut)
{
    sw_id stack = is_cut ? sw_recording_cut_root(stacks->recording) : 0;
    for (size_t left = stacks->frames.count; left > 0 && !sw_recording_failed(stacks->recording); left--)
        stack = call(stacks, stack, stacks->frames.items[left - 1], left == 1);
    stacks->frames.count = 0;
    return stack;
}

void sw_native_stacks_free(sw_native_stacks *stacks)
{
    SW_VEC_FREE(&stacks->frames);
    SW_VEC_FREE(&stacks->files);
    sw_key_set_free(&stacks->file_keys);
    sw_arena_free(&stacks->spaces);
    sw_key_set_free(&stacks->places);
    SW_VEC_FREE(&stacks->place_ends);
    SW_VEC_FREE(&stacks->code_frames);
}
