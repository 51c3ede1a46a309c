#include "model/interner.h"

#include "model/symbol_hash.h"

_Static_assert(sizeof(sw_module) == 8 && sizeof(sw_function) == 24 && sizeof(sw_code_frame) == 32 &&
                   sizeof(sw_attribute) == 24,
               "entries are compared as bytes, and must have no padding");

bool sw_interner_init(sw_interner *interner)
{
    *interner = (sw_interner){0};
    interner->failed = !sw_symbols_init(&interner->symbols);
    return !interner->failed;
}

void sw_interner_drop_indexes(sw_interner *interner)
{
    for (size_t kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        sw_hash_index_free(&interner->indexes[kind]);
    SW_VEC_FREE(&interner->path_hashes);
}

void sw_interner_clear(sw_interner *interner)
{
    sw_symbols *symbols = &interner->symbols;
    sw_interner_drop_indexes(interner);
    sw_arena_free(&interner->text);
    symbols->strings.count = symbols->modules.count = symbols->functions.count = 1;
    symbols->code_frames.count = symbols->stacks.count = symbols->attributes.count = 1;
}

void sw_interner_free(sw_interner *interner)
{
    sw_interner_drop_indexes(interner);
    sw_symbols_free(&interner->symbols);
    sw_arena_free(&interner->text);
}

size_t sw_interner_bytes(const sw_interner *interner)
{
    const sw_symbols *symbols = &interner->symbols;
    size_t bytes = interner->text.bytes + symbols->strings.capacity * sizeof(sw_slice) +
                   symbols->modules.capacity * sizeof(sw_module) + symbols->functions.capacity * sizeof(sw_function) +
                   symbols->code_frames.capacity * sizeof(sw_code_frame) + symbols->stacks.capacity * sizeof(sw_stack) +
                   symbols->attributes.capacity * sizeof(sw_attribute) +
                   interner->path_hashes.capacity * sizeof(uint32_t);
    for (size_t kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        bytes += interner->indexes[kind].capacity * sizeof(sw_slot);
    return bytes;
}

static sw_id fail(sw_interner *interner)
{
    interner->failed = true;
    return 0;
}

sw_id sw_intern_hashed_string(sw_interner *interner, sw_slice text, uint32_t hash)
{
    sw_hash_index *index = &interner->indexes[SW_SYMBOL_STRING];
    if (text.size == 0)
        return 0;
    if (!sw_hash_index_reserve(index))
        return fail(interner);

    sw_slot *slot = sw_hash_index_first(index, hash);
    for (; slot->id; slot = sw_hash_index_next(index, slot)) {
        if (slot->hash == hash && sw_slice_equal(interner->symbols.strings.items[slot->id], text))
            return slot->id;
    }
    sw_slice copy = sw_arena_copy(&interner->text, text);
    if (!copy.data || !SW_VEC_PUSH(&interner->symbols.strings, copy))
        return fail(interner);
    sw_hash_index_fill(index, slot, hash, (sw_id)interner->symbols.strings.count - 1);
    return slot->id;
}

sw_id sw_intern_string(sw_interner *interner, sw_slice text)
{
    return sw_intern_hashed_string(interner, text, sw_hash_bytes(text));
}

/* Finds or appends a fixed-size entry. The table has room for one more. Inlined, so that `size` is a constant. */
static inline __attribute__((always_inline)) sw_id intern_entry(sw_interner *interner, sw_symbol_kind kind, void *table,
                                                                size_t *count, const void *entry, size_t size,
                                                                uint32_t hash)
{
    sw_hash_index *index = &interner->indexes[kind];
    if (!sw_hash_index_reserve(index))
        return fail(interner);

    sw_slot *slot = sw_hash_index_first(index, hash);
    for (; slot->id; slot = sw_hash_index_next(index, slot)) {
        if (slot->hash == hash && memcmp((uint8_t *)table + slot->id * size, entry, size) == 0)
            return slot->id;
    }
    memcpy((uint8_t *)table + *count * size, entry, size);
    sw_hash_index_fill(index, slot, hash, (sw_id)(*count)++);
    return slot->id;
}

#define INTERN_ENTRY(interner, kind, table, entry, hash)                                                      \
    (SW_VEC_RESERVE((table), 1)                                                                               \
         ? intern_entry((interner), (kind), (table)->items, &(table)->count, &(entry), sizeof(entry), (hash)) \
         : fail(interner))

sw_id sw_intern_module(sw_interner *interner, sw_module module)
{
    if (!module.name && !module.build_id)
        return 0;
    return INTERN_ENTRY(interner, SW_SYMBOL_MODULE, &interner->symbols.modules, module, sw_module_hash(&module));
}

sw_id sw_intern_function(sw_interner *interner, sw_function function)
{
    if (function.system_name == function.name)
        function.system_name = 0;
    if (!(function.name | function.system_name | function.file | function.start_line | function.start_column |
          function.flags))
        return 0;
    return INTERN_ENTRY(interner, SW_SYMBOL_FUNCTION, &interner->symbols.functions, function,
                        sw_function_hash(&function));
}

sw_id sw_intern_code_frame(sw_interner *interner, sw_code_frame code_frame)
{
    return INTERN_ENTRY(interner, SW_SYMBOL_CODE_FRAME, &interner->symbols.code_frames, code_frame,
                        sw_code_frame_hash(&code_frame));
}

sw_id sw_intern_attribute(sw_interner *interner, sw_attribute attribute)
{
    return INTERN_ENTRY(interner, SW_SYMBOL_ATTRIBUTE, &interner->symbols.attributes, attribute,
                        sw_attribute_hash(&attribute));
}

/* Gives every stack a path hash, those pushed straight onto the table included, and makes room for one more. */
static bool prepare_stacks(sw_interner *interner)
{
    sw_symbols *symbols = &interner->symbols;
    size_t hashed = interner->path_hashes.count;
    if (!SW_VEC_RESERVE(&interner->path_hashes, symbols->stacks.count + 1 - hashed))
        return false;
    uint32_t *hashes = interner->path_hashes.items;
    for (; hashed < symbols->stacks.count; hashed++) {
        sw_stack stack = symbols->stacks.items[hashed];
        hashes[hashed] = hashed ? sw_path_hash_extend(hashes[stack.parent], stack.code_frame) : 0;
    }
    interner->path_hashes.count = hashed;
    return true;
}

sw_id sw_intern_stack(sw_interner *interner, sw_id parent, sw_id code_frame)
{
    sw_hash_index *index = &interner->indexes[SW_SYMBOL_STACK];
    bool prepared = interner->path_hashes.count == interner->symbols.stacks.count &&
                    interner->path_hashes.count < interner->path_hashes.capacity;
    if (!(prepared || prepare_stacks(interner)) || !sw_hash_index_reserve(index))
        return fail(interner);
    uint32_t hash = sw_path_hash_extend(interner->path_hashes.items[parent], code_frame);
    sw_slot *slot = sw_hash_index_first(index, hash);
    for (; slot->id; slot = sw_hash_index_next(index, slot)) {
        const sw_stack *known = &interner->symbols.stacks.items[slot->id];
        if (slot->hash == hash && known->parent == parent && known->code_frame == code_frame)
            return slot->id;
    }
    if (!SW_VEC_PUSH(&interner->symbols.stacks, (sw_stack){.parent = parent, .code_frame = code_frame}))
        return fail(interner);
    interner->path_hashes.items[interner->path_hashes.count++] = hash;
    sw_hash_index_fill(index, slot, hash, (sw_id)interner->symbols.stacks.count - 1);
    return slot->id;
}

sw_id sw_intern_path(sw_interner *interner, sw_id parent, const sw_id *code_frames, size_t count)
{
    for (size_t i = 0; i < count && !interner->failed; i++)
        parent = sw_intern_stack(interner, parent, code_frames[i]);
    return interner->failed ? 0 : parent;
}
