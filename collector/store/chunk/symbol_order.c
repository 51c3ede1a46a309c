#include "store/chunk/symbol_order.h"

#include "base/slice.h"

typedef struct {
    uint64_t offset;
    sw_id module;
    sw_id rank; /* among those at one address, or with none */
    uint32_t line;
    sw_id old_id;
} code_frame_key;

static int by_address(const void *a, const void *b)
{
    const code_frame_key *left = a;
    const code_frame_key *right = b;
    if (left->module != right->module)
        return SW_ORDER(left->module, right->module);
    if (left->offset != right->offset)
        return SW_ORDER(left->offset, right->offset);
    if (left->rank != right->rank)
        return SW_ORDER(left->rank, right->rank);
    return left->line != right->line ? SW_ORDER(left->line, right->line) : SW_ORDER(left->old_id, right->old_id);
}

static sw_id place_function(const sw_symbols *symbols, sw_ordered_symbols *ordered, sw_id old_id)
{
    sw_id *new_id = &ordered->new_ids[SW_SYMBOL_FUNCTION][old_id];
    if (old_id && !*new_id) {
        *new_id = (sw_id)ordered->symbols.functions.count++;
        ordered->symbols.functions.items[*new_id] = symbols->functions.items[old_id];
    }
    return *new_id;
}

static bool order_code_frames(const sw_symbols *symbols, sw_ordered_symbols *ordered)
{
    size_t count = symbols->code_frames.count - 1;
    code_frame_key *keys = sw_alloc(count, sizeof *keys);
    if (!keys)
        return false;
    for (sw_id id = 1; id <= count; id++) {
        const sw_code_frame *frame = &symbols->code_frames.items[id];
        /* At one address, inlined ones follow in the order in which their stack brought them. */
        sw_id at_address = frame->flags & SW_CODE_FRAME_INLINED ? symbols->code_frames.count - id : 0;
        keys[id - 1] = (code_frame_key){.offset = frame->offset,
                                        .module = frame->module,
                                        .rank = frame->offset ? at_address : frame->function,
                                        .line = frame->line,
                                        .old_id = id};
    }
    sw_sort(keys, count, sizeof *keys, by_address);
    for (size_t i = 0; i < count; i++) {
        sw_code_frame frame = symbols->code_frames.items[keys[i].old_id];
        frame.function = place_function(symbols, ordered, frame.function);
        ordered->new_ids[SW_SYMBOL_CODE_FRAME][keys[i].old_id] = (sw_id)i + 1;
        ordered->symbols.code_frames.items[ordered->symbols.code_frames.count++] = frame;
    }
    sw_free(keys);
    for (sw_id id = 1; id < symbols->functions.count; id++)
        place_function(symbols, ordered, id);
    return true;
}

/* A stack's place in preorder follows from the sizes of the subtrees before it, so nothing here recurses. */
static bool order_stacks(const sw_symbols *symbols, sw_ordered_symbols *ordered)
{
    const sw_stack *stacks = symbols->stacks.items;
    const sw_id *frames = ordered->new_ids[SW_SYMBOL_CODE_FRAME];
    sw_id *new_ids = ordered->new_ids[SW_SYMBOL_STACK];
    size_t count = symbols->stacks.count;
    size_t frame_count = symbols->code_frames.count;
    sw_id *descendants = sw_alloc(3 * count + frame_count + 1, sizeof *descendants);
    if (!descendants)
        return false;
    sw_id *placed_below = descendants + count;
    sw_id *by_frame = placed_below + count;
    sw_id *frame_starts = by_frame + count;

    for (size_t id = count; id-- > 1;) {
        descendants[stacks[id].parent] += descendants[id] + 1;
        frame_starts[frames[stacks[id].code_frame] + 1]++;
    }
    for (size_t frame = 1; frame <= frame_count; frame++)
        frame_starts[frame] += frame_starts[frame - 1];
    for (sw_id id = 1; id < count; id++)
        by_frame[frame_starts[frames[stacks[id].code_frame]]++] = id;
    for (size_t i = 0; i + 1 < count; i++) {
        sw_id id = by_frame[i];
        new_ids[id] = placed_below[stacks[id].parent] + 1; /* after its parent's, for now */
        placed_below[stacks[id].parent] += descendants[id] + 1;
    }
    for (size_t id = 1; id < count; id++) {
        sw_id parent = new_ids[stacks[id].parent];
        new_ids[id] += parent;
        ordered->symbols.stacks.items[new_ids[id]] = (sw_stack){parent, frames[stacks[id].code_frame]};
    }
    ordered->symbols.stacks.count = count;
    sw_free(descendants);
    return true;
}

static void place_string(const sw_symbols *symbols, sw_ordered_symbols *ordered, sw_id *string)
{
    sw_id *new_id = &ordered->new_ids[SW_SYMBOL_STRING][*string];
    if (*string && !*new_id) {
        *new_id = (sw_id)ordered->symbols.strings.count++;
        ordered->symbols.strings.items[*new_id] = symbols->strings.items[*string];
    }
    *string = *new_id;
}

static void order_strings(const sw_symbols *symbols, sw_ordered_symbols *ordered)
{
    sw_symbols *out = &ordered->symbols;
    for (size_t id = 1; id < out->modules.count; id++) {
        place_string(symbols, ordered, &out->modules.items[id].name);
        place_string(symbols, ordered, &out->modules.items[id].build_id);
    }
    for (size_t id = 1; id < out->code_frames.count; id++)
        place_string(symbols, ordered, &out->code_frames.items[id].category);
    for (size_t id = 1; id < out->functions.count; id++)
        place_string(symbols, ordered, &out->functions.items[id].name);
    for (size_t id = 1; id < out->functions.count; id++)
        place_string(symbols, ordered, &out->functions.items[id].system_name);
    for (size_t id = 1; id < out->functions.count; id++)
        place_string(symbols, ordered, &out->functions.items[id].file);
    ordered->code_string_count = out->strings.count;

    for (size_t id = 1; id < out->attributes.count; id++) {
        place_string(symbols, ordered, &out->attributes.items[id].key);
        place_string(symbols, ordered, &out->attributes.items[id].unit);
    }
    for (size_t id = 1; id < out->attributes.count; id++) {
        sw_attribute *attribute = &out->attributes.items[id];
        sw_id text = attribute->kind == SW_ATTRIBUTE_TEXT ? (sw_id)attribute->value : 0;
        place_string(symbols, ordered, &text);
        attribute->value = text ? text : attribute->value;
    }
    for (sw_id id = 1; id < symbols->strings.count; id++)
        place_string(symbols, ordered, &(sw_id){id});
}

static bool allocate(const sw_symbols *symbols, sw_ordered_symbols *ordered)
{
    sw_symbols *out = &ordered->symbols;
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        ordered->new_ids[kind] = sw_alloc(sw_symbols_count(symbols, kind), sizeof(sw_id));
        ordered->popularity[kind] = sw_alloc(sw_symbols_count(symbols, kind), 1);
        if (!ordered->new_ids[kind] || !ordered->popularity[kind])
            return false;
    }
    return sw_symbols_init(out) && SW_VEC_RESERVE(&out->strings, symbols->strings.count) &&
           SW_VEC_RESERVE(&out->modules, symbols->modules.count) &&
           SW_VEC_RESERVE(&out->functions, symbols->functions.count) &&
           SW_VEC_RESERVE(&out->code_frames, symbols->code_frames.count) &&
           SW_VEC_RESERVE(&out->stacks, symbols->stacks.count) &&
           SW_VEC_RESERVE(&out->attributes, symbols->attributes.count);
}

bool sw_symbols_order(const sw_symbols *symbols, const sw_use_counts *uses, sw_ordered_symbols *ordered)
{
    *ordered = (sw_ordered_symbols){0};
    if (!allocate(symbols, ordered) || !order_code_frames(symbols, ordered) || !order_stacks(symbols, ordered))
        return false;
    sw_symbols *out = &ordered->symbols;
    for (sw_id id = 1; id < symbols->modules.count; id++) {
        out->modules.items[out->modules.count++] = symbols->modules.items[id];
        ordered->new_ids[SW_SYMBOL_MODULE][id] = id;
    }
    for (sw_id id = 1; id < symbols->attributes.count; id++) {
        out->attributes.items[out->attributes.count++] = symbols->attributes.items[id];
        ordered->new_ids[SW_SYMBOL_ATTRIBUTE][id] = id;
    }
    order_strings(symbols, ordered);

    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        for (size_t id = 1; id < uses[kind].count; id++) {
            if (uses[kind].items[id])
                ordered->popularity[kind][ordered->new_ids[kind][id]] =
                    (uint8_t)(64 - __builtin_clzll(uses[kind].items[id]));
        }
    }
    return true;
}

void sw_ordered_symbols_free(sw_ordered_symbols *ordered)
{
    sw_symbols_free(&ordered->symbols);
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        sw_free(ordered->new_ids[kind]);
        sw_free(ordered->popularity[kind]);
    }
    *ordered = (sw_ordered_symbols){0};
}

bool sw_handles_assign(const uint8_t *popularity, size_t count, sw_handles *handles)
{
    /* Most stacks are only callers, in no pattern that a branch could foresee, so those in use are listed first. */
    sw_id *used = sw_resize(NULL, count, sizeof *used);
    if (!used)
        return false;
    size_t used_count = 0;
    for (sw_id id = 1; id < count; id++) {
        used[used_count] = id;
        used_count += popularity[id] != 0;
    }
    size_t next[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < used_count; i++)
        next[popularity[used[i]]]++;
    size_t total = 1;
    for (size_t level = UINT8_MAX; level > 0; level--) {
        size_t members = next[level];
        next[level] = total;
        total += members;
    }
    bool fits = SW_VEC_EXTEND(handles, total);
    for (size_t i = 0; fits && i < used_count; i++)
        handles->items[next[popularity[used[i]]]++] = used[i];
    sw_free(used);
    return fits;
}
