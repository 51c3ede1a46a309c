#include "cluster/dictionary_index.h"

#include <xxhash.h>

/* Of lookups whose cache misses overlap. */
#define BATCH 64

typedef struct __attribute__((packed, aligned(4))) sw_fingerprint_slot {
    uint64_t mark;
    sw_id id; /* 0 in a free slot */
} slot;

typedef struct {
    slot *first;
    uint64_t mark;
} probe;

typedef union {
    sw_module module;
    sw_function function;
    sw_code_frame code_frame;
} entry;

static size_t capacity_for(size_t count)
{
    return count + count / 2;
}

static probe probe_for(const sw_dictionary_index *index, sw_symbol_kind kind, sw_slice content)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(content.data, content.size, sw_hash_seeds[2]);
    return (probe){index->slots[kind] + ((hash.high64 >> 32) * capacity_for(index->counts[kind]) >> 32), hash.low64};
}

/* The slot that has the symbol, or else a free one. */
static slot *follow(const sw_dictionary_index *index, sw_symbol_kind kind, probe wanted)
{
    const slot *end = index->slots[kind] + capacity_for(index->counts[kind]);
    slot *at = wanted.first;
    while (at->id && at->mark != wanted.mark)
        at = at + 1 == end ? index->slots[kind] : at + 1;
    return at;
}

static sw_slice content_of(const sw_symbols *symbols, sw_symbol_kind kind, size_t id)
{
    if (kind == SW_SYMBOL_STRING)
        return symbols->strings.items[id];
    if (kind == SW_SYMBOL_MODULE)
        return sw_slice_of(&symbols->modules.items[id], sizeof(sw_module));
    if (kind == SW_SYMBOL_FUNCTION)
        return sw_slice_of(&symbols->functions.items[id], sizeof(sw_function));
    return sw_slice_of(&symbols->code_frames.items[id], sizeof(sw_code_frame));
}

sw_dictionary_index *sw_dictionary_index_create(const sw_dictionary *dictionary)
{
    const sw_symbols *symbols = &dictionary->interner.symbols;
    size_t bytes = sizeof(sw_dictionary_index);
    for (sw_symbol_kind kind = 0; kind < SW_DICTIONARY_KINDS; kind++)
        bytes += capacity_for(sw_symbols_count(symbols, kind)) * sizeof(slot);
    sw_dictionary_index *index = sw_alloc(1, bytes);
    if (!index)
        return NULL;
    *index = (sw_dictionary_index){.users = 1, .name = dictionary->name, .bytes = bytes};
    slot *next = (slot *)(index + 1);
    for (sw_symbol_kind kind = 0; kind < SW_DICTIONARY_KINDS; kind++) {
        index->counts[kind] = sw_symbols_count(symbols, kind);
        index->slots[kind] = next;
        next += capacity_for(index->counts[kind]);
        for (size_t id = 1; id < index->counts[kind]; id++) {
            probe wanted = probe_for(index, kind, content_of(symbols, kind, id));
            *follow(index, kind, wanted) = (slot){wanted.mark, (sw_id)id};
        }
    }
    return index;
}

sw_dictionary_index *sw_dictionary_index_retain(sw_dictionary_index *index)
{
    if (index)
        atomic_fetch_add(&index->users, 1);
    return index;
}

void sw_dictionary_index_release(sw_dictionary_index *index)
{
    if (index && atomic_fetch_sub(&index->users, 1) == 1)
        sw_free(index);
}

/* The symbol as the dictionary would have it. The result may live in `scratch`. */
static sw_slice translate(const sw_symbol_match *match, const sw_symbols *symbols, sw_symbol_kind kind, size_t id,
                          entry *scratch)
{
    const sw_id *strings = match->found[SW_SYMBOL_STRING];
    if (kind == SW_SYMBOL_STRING)
        return symbols->strings.items[id];
    if (kind == SW_SYMBOL_MODULE) {
        const sw_module *module = &symbols->modules.items[id];
        scratch->module = (sw_module){strings[module->name], strings[module->build_id]};
        return sw_slice_of(scratch, sizeof *module);
    }
    if (kind == SW_SYMBOL_FUNCTION) {
        sw_function *function = &scratch->function;
        *function = symbols->functions.items[id];
        function->name = strings[function->name];
        function->system_name = strings[function->system_name] == function->name ? 0 : strings[function->system_name];
        function->file = strings[function->file];
        return sw_slice_of(function, sizeof *function);
    }
    sw_code_frame *frame = &scratch->code_frame;
    *frame = symbols->code_frames.items[id];
    frame->function = match->found[SW_SYMBOL_FUNCTION][frame->function];
    frame->module = match->found[SW_SYMBOL_MODULE][frame->module];
    frame->category = strings[frame->category];
    return sw_slice_of(frame, sizeof *frame);
}

static bool is_blank(const sw_symbols *symbols, sw_symbol_kind kind, sw_slice content)
{
    return kind != SW_SYMBOL_CODE_FRAME && sw_slice_equal(content, content_of(symbols, kind, 0));
}

static void find_batch(sw_symbol_match *match, const sw_symbols *symbols, sw_symbol_kind kind, size_t first,
                       size_t count)
{
    entry scratch[BATCH];
    sw_slice contents[BATCH];
    probe probes[BATCH];
    for (size_t i = 0; i < count; i++)
        contents[i] = translate(match, symbols, kind, first + i, &scratch[i]);
    for (size_t i = 0; i < count; i++) {
        probes[i] = probe_for(match->dictionary, kind, contents[i]);
        __builtin_prefetch(probes[i].first);
    }
    for (size_t i = 0; i < count; i++) {
        sw_id id = follow(match->dictionary, kind, probes[i])->id;
        match->found[kind][first + i] = id || is_blank(symbols, kind, contents[i]) ? id : SW_ID_NOT_FOUND;
    }
}

bool sw_symbol_match_init(sw_symbol_match *match, const sw_symbols *symbols, const sw_dictionary_index *dictionary)
{
    *match = (sw_symbol_match){.dictionary = dictionary};
    for (sw_symbol_kind kind = 0; dictionary && kind < SW_DICTIONARY_KINDS; kind++) {
        size_t count = sw_symbols_count(symbols, kind);
        if (!(match->found[kind] = sw_alloc(count, sizeof(sw_id))))
            return false;
        for (size_t first = 1; first < count; first += BATCH)
            find_batch(match, symbols, kind, first, SW_MIN(count - first, BATCH));
    }
    return true;
}

void sw_symbol_match_free(sw_symbol_match *match)
{
    for (sw_symbol_kind kind = 0; kind < SW_DICTIONARY_KINDS; kind++)
        sw_free(match->found[kind]);
}
