#include "model/bulk_import.h"

#include "model/symbol_hash.h"

#define BATCH 64

/* The first id in the index with this hash, or 0. It is only a candidate until its content has been compared. */
static inline sw_id candidate(const sw_hash_index *index, uint32_t hash)
{
    const sw_slot *slot = sw_hash_index_first(index, hash);
    while (slot->id && slot->hash != hash)
        slot = sw_hash_index_next(index, slot);
    return slot->id;
}

/* For a batch whose slots have been prefetched. */
static inline void find_candidates(const sw_hash_index *index, const uint32_t *hashes, size_t count, const void *table,
                                   size_t entry_size, sw_id *ids)
{
    for (size_t i = 0; i < count; i++) {
        ids[i] = candidate(index, hashes[i]);
        __builtin_prefetch((const uint8_t *)table + ids[i] * entry_size);
        __builtin_prefetch((const uint8_t *)table + (ids[i] + 1) * entry_size - 1);
    }
}

static void import_strings(sw_importer *importer, size_t first, size_t count)
{
    sw_interner *target = importer->target;
    const sw_hash_index *index = &target->indexes[SW_SYMBOL_STRING];
    const sw_slice *texts = importer->source->strings.items + first;
    sw_id *ids = importer->known[SW_SYMBOL_STRING] + first;
    uint32_t hashes[BATCH];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = sw_hash_bytes(texts[i]);
        __builtin_prefetch(sw_hash_index_first(index, hashes[i]));
    }
    find_candidates(index, hashes, count, target->symbols.strings.items, sizeof(sw_slice), ids);
    for (size_t i = 0; i < count; i++) {
        const sw_slice *found = &target->symbols.strings.items[ids[i]];
        __builtin_prefetch(found->data);
        __builtin_prefetch(found->data + found->size);
    }
    for (size_t i = 0; i < count; i++) {
        if (!sw_slice_equal(target->symbols.strings.items[ids[i]], texts[i]))
            ids[i] = sw_intern_hashed_string(target, texts[i], hashes[i]);
    }
}

static void import_modules(sw_importer *importer, size_t first, size_t count)
{
    for (size_t id = first; id < first + count; id++)
        sw_import(importer, SW_SYMBOL_MODULE, (sw_id)id);
}

static void import_functions(sw_importer *importer, size_t first, size_t count)
{
    sw_interner *target = importer->target;
    const sw_hash_index *index = &target->indexes[SW_SYMBOL_FUNCTION];
    const sw_id *strings = importer->known[SW_SYMBOL_STRING];
    sw_id *ids = importer->known[SW_SYMBOL_FUNCTION] + first;
    sw_function functions[BATCH];
    uint32_t hashes[BATCH];
    for (size_t i = 0; i < count; i++) {
        sw_function function = importer->source->functions.items[first + i];
        function.name = strings[function.name];
        function.system_name = strings[function.system_name] == function.name ? 0 : strings[function.system_name];
        function.file = strings[function.file];
        functions[i] = function;
        hashes[i] = sw_function_hash(&function);
        __builtin_prefetch(sw_hash_index_first(index, hashes[i]));
    }
    find_candidates(index, hashes, count, target->symbols.functions.items, sizeof(sw_function), ids);
    for (size_t i = 0; i < count; i++) {
        if (memcmp(&target->symbols.functions.items[ids[i]], &functions[i], sizeof functions[i]) != 0)
            ids[i] = sw_intern_function(target, functions[i]);
    }
}

static void import_code_frames(sw_importer *importer, size_t first, size_t count)
{
    sw_interner *target = importer->target;
    const sw_hash_index *index = &target->indexes[SW_SYMBOL_CODE_FRAME];
    sw_id *ids = importer->known[SW_SYMBOL_CODE_FRAME] + first;
    sw_code_frame frames[BATCH];
    uint32_t hashes[BATCH];
    for (size_t i = 0; i < count; i++) {
        sw_code_frame frame = importer->source->code_frames.items[first + i];
        frame.function = importer->known[SW_SYMBOL_FUNCTION][frame.function];
        frame.module = importer->known[SW_SYMBOL_MODULE][frame.module];
        frame.category = importer->known[SW_SYMBOL_STRING][frame.category];
        frames[i] = frame;
        hashes[i] = sw_code_frame_hash(&frame);
        __builtin_prefetch(sw_hash_index_first(index, hashes[i]));
    }
    find_candidates(index, hashes, count, target->symbols.code_frames.items, sizeof(sw_code_frame), ids);
    for (size_t i = 0; i < count; i++) {
        if (!ids[i] || memcmp(&target->symbols.code_frames.items[ids[i]], &frames[i], sizeof frames[i]) != 0)
            ids[i] = sw_intern_code_frame(target, frames[i]);
    }
}

static inline sw_attribute translate_attribute(const sw_importer *importer, size_t id)
{
    const sw_id *strings = importer->known[SW_SYMBOL_STRING];
    const sw_attribute *source = &importer->source->attributes.items[id];
    return (sw_attribute){.value = source->kind == SW_ATTRIBUTE_TEXT ? strings[source->value] : source->value,
                          .previous = importer->known[SW_SYMBOL_ATTRIBUTE][source->previous],
                          .key = strings[source->key],
                          .unit = strings[source->unit],
                          .kind = source->kind};
}

/* One that continues another of the same batch is looked for too early, and then once more. */
static void import_attributes(sw_importer *importer, size_t first, size_t count)
{
    sw_interner *target = importer->target;
    const sw_hash_index *index = &target->indexes[SW_SYMBOL_ATTRIBUTE];
    sw_id *ids = importer->known[SW_SYMBOL_ATTRIBUTE] + first;
    sw_id found[BATCH];
    uint32_t hashes[BATCH];
    for (size_t i = 0; i < count; i++) {
        sw_attribute attribute = translate_attribute(importer, first + i);
        hashes[i] = sw_attribute_hash(&attribute);
        __builtin_prefetch(sw_hash_index_first(index, hashes[i]));
    }
    find_candidates(index, hashes, count, target->symbols.attributes.items, sizeof(sw_attribute), found);
    for (size_t i = 0; i < count; i++) {
        sw_attribute attribute = translate_attribute(importer, first + i);
        bool is_same =
            found[i] && memcmp(&target->symbols.attributes.items[found[i]], &attribute, sizeof attribute) == 0;
        ids[i] = is_same ? found[i] : sw_intern_attribute(target, attribute);
    }
}

/* A stack is looked up by the hash of its whole path, so a known one costs one lookup whatever its depth. */
typedef struct {
    const sw_stack *source;
    const sw_stack *target;
    const sw_hash_index *index;
    const sw_id *frames; /* by the source's code frame */
    sw_id *known;
    uint32_t *hashes; /* by the source's stack; 0 once the target is known not to have it */
} stack_search;

typedef struct {
    sw_id source;
    sw_id target;
} stack_pair;

static void hash_paths(const stack_search *search, size_t count)
{
    const sw_stack *source = search->source;
    const sw_id *frames = search->frames;
    uint32_t *hashes = search->hashes;
    hashes[0] = 0;
    for (sw_id id = 1; id < count; id++)
        hashes[id] = sw_path_hash_extend(hashes[source[id].parent], frames[source[id].code_frame]);
}

/* The innermost of the stack and its callers that the target seems to have; a target of 0 if there is nothing to learn.
 */
static stack_pair find_longest_known(const stack_search *search, sw_id id)
{
    for (; search->hashes[id] && !search->known[id]; id = search->source[id].parent) {
        sw_id found = candidate(search->index, search->hashes[id]);
        if (found)
            return (stack_pair){id, found};
        search->hashes[id] = 0;
    }
    return (stack_pair){0};
}

/* Compares the pairs' paths, all in step so that their misses overlap, and records each match as it goes. False if a
 * candidate's hash was equal by chance; what was recorded is then not to be trusted. */
static bool confirm(const stack_search *search, stack_pair *pairs, size_t count)
{
    const sw_stack *source = search->source;
    const sw_stack *target = search->target;
    const sw_id *frames = search->frames;
    sw_id *known = search->known;
    uint32_t differences = 0;
    while (count > 0 && !differences) {
        size_t going = 0;
        for (size_t i = 0; i < count; i++) {
            sw_stack ours = source[pairs[i].source];
            sw_stack theirs = target[pairs[i].target];
            known[pairs[i].source] = pairs[i].target;
            bool arrived = (ours.parent == 0) | (known[ours.parent] != 0);
            differences |=
                (frames[ours.code_frame] ^ theirs.code_frame) | (arrived ? known[ours.parent] ^ theirs.parent : 0);
            __builtin_prefetch(&target[theirs.parent]);
            pairs[going] = (stack_pair){ours.parent, theirs.parent};
            going += !arrived;
        }
        count = going;
    }
    return !differences;
}

static bool search_column(const stack_search *search, const int64_t *cells, size_t rows)
{
    for (size_t first = 0; first < rows; first += BATCH) {
        size_t end = SW_MIN(first + BATCH, rows);
        for (size_t row = first; row < end; row++)
            __builtin_prefetch(sw_hash_index_first(search->index, search->hashes[cells[row]]));
        stack_pair pairs[BATCH];
        size_t count = 0;
        for (size_t row = first; row < end; row++) {
            pairs[count] = find_longest_known(search, (sw_id)cells[row]);
            __builtin_prefetch(&search->target[pairs[count].target]);
            count += pairs[count].target != 0;
        }
        if (!confirm(search, pairs, count))
            return false;
    }
    return true;
}

static void find_stacks(sw_importer *importer, const sw_table tables[SW_TABLES])
{
    size_t count = importer->source->stacks.count;
    stack_search search = {.source = importer->source->stacks.items,
                           .target = importer->target->symbols.stacks.items,
                           .index = &importer->target->indexes[SW_SYMBOL_STACK],
                           .frames = importer->known[SW_SYMBOL_CODE_FRAME],
                           .known = importer->known[SW_SYMBOL_STACK]};
    if (search.index->count == 0 || !(search.hashes = sw_resize(NULL, count, sizeof *search.hashes)))
        return;
    hash_paths(&search, count);

    bool sound = true;
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        for (size_t column = 0; sound && tables[id].rows && column < SW_COLUMNS_MAX; column++) {
            if (!tables[id].columns[column])
                continue;
            const sw_column_info *info = sw_column_describe(id, column);
            if (info->kind == SW_COLUMN_SYMBOL && info->target == SW_SYMBOL_STACK)
                sound = search_column(&search, tables[id].columns[column], tables[id].rows);
        }
    }
    if (!sound)
        memset(search.known, 0, count * sizeof *search.known);
    sw_free(search.hashes);
}

void sw_import_in_bulk(sw_importer *importer, const sw_table tables[SW_TABLES])
{
    static void (*const batches[])(sw_importer *, size_t,
                                   size_t) = {import_strings, import_modules, import_functions,
                                              import_code_frames, [SW_SYMBOL_ATTRIBUTE] = import_attributes};
    sw_interner *target = importer->target;
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        if (!batches[kind])
            continue;
        size_t count = sw_symbols_count(importer->source, kind);
        target->failed |= !sw_hash_index_reserve(&target->indexes[kind]);
        for (size_t first = 1; first < count && !target->failed; first += BATCH)
            batches[kind](importer, first, SW_MIN(count - first, BATCH));
    }
    if (!target->failed)
        find_stacks(importer, tables);
}

void sw_import_tables(sw_importer *importer, sw_table tables[SW_TABLES])
{
    sw_import_in_bulk(importer, tables);
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        if (tables[id].rows)
            sw_import_table(importer, id, &tables[id]);
    }
}
