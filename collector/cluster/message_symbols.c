/* Code frames come first, then functions, modules and strings. A symbol that is taken from the dictionary brings along
 * those that it refers to, so they are not named again: only their ids in the recording are sent, the first time. */
#include "cluster/message_symbols.h"

#include "model/validate.h"
#include "store/head/symbol_list.h"

#define ID_BYTES_MAX 5 /* the varint of an id, or of the difference between two */

/* Numbers of one sort stand together, since they compress better so. */
enum {
    ORIGINS,  /* for each symbol that none has brought along: its id in the dictionary, if it has one */
    LINKS,    /* for each that is brought along: its id in the recording */
    LITERALS, /* those that the dictionary lacks, and all attributes */
    PARENTS,
    CALLEES,
    STREAMS,
};

/* What the writer and the reader both know so far. */
typedef struct {
    size_t dictionary_counts[SW_DICTIONARY_KINDS];
    size_t counts[SW_SYMBOL_KINDS];       /* the recording's */
    sw_id *own_ids[SW_DICTIONARY_KINDS];  /* by the dictionary's id: the recording's, once it has been brought along */
    sw_id *origins[SW_DICTIONARY_KINDS];  /* the other way round */
    sw_id last_link[SW_DICTIONARY_KINDS]; /* the highest */
    sw_id *callees;                       /* by code frame: the last that it called */
} history;

/* Nothing refers to a code frame, so those are never brought along. Free `callees`. */
static bool start_history(history *past)
{
    size_t total = past->counts[SW_SYMBOL_CODE_FRAME];
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_CODE_FRAME; kind++)
        total += past->dictionary_counts[kind] + past->counts[kind];
    if (!(past->callees = sw_alloc(total, sizeof(sw_id))))
        return false;
    sw_id *next = past->callees + past->counts[SW_SYMBOL_CODE_FRAME];
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_CODE_FRAME; kind++) {
        past->own_ids[kind] = next;
        past->origins[kind] = next + past->dictionary_counts[kind];
        next = past->origins[kind] + past->counts[kind];
    }
    return true;
}

static inline sw_id brought_from(const history *past, sw_symbol_kind kind, size_t id)
{
    return kind == SW_SYMBOL_CODE_FRAME ? 0 : past->origins[kind][id];
}

static inline void note_link(history *past, sw_symbol_kind kind, sw_id origin, sw_id own)
{
    past->own_ids[kind][origin] = own;
    past->origins[kind][own] = origin;
    past->last_link[kind] = SW_MAX(past->last_link[kind], own);
}

typedef struct {
    history past;
    const sw_symbols *symbols;
    const sw_symbol_match *match;
    sw_buffer streams[STREAMS];
} writer;

static inline void write_link(writer *out, sw_symbol_kind kind, sw_id own)
{
    sw_id origin = out->match->found[kind][own];
    if (!origin || out->past.own_ids[kind][origin])
        return;
    sw_buffer_put_signed(&out->streams[LINKS], (int64_t)own - out->past.last_link[kind]);
    note_link(&out->past, kind, origin, own);
}

/* A system name that the dictionary leaves out is the name, which has just been linked. */
static inline void write_links(writer *out, sw_symbol_kind kind, size_t id)
{
    if (kind == SW_SYMBOL_CODE_FRAME) {
        const sw_code_frame *frame = &out->symbols->code_frames.items[id];
        write_link(out, SW_SYMBOL_FUNCTION, frame->function);
        write_link(out, SW_SYMBOL_MODULE, frame->module);
        write_link(out, SW_SYMBOL_STRING, frame->category);
    } else if (kind == SW_SYMBOL_FUNCTION) {
        const sw_function *function = &out->symbols->functions.items[id];
        write_link(out, SW_SYMBOL_STRING, function->name);
        write_link(out, SW_SYMBOL_STRING, function->system_name);
        write_link(out, SW_SYMBOL_STRING, function->file);
    } else if (kind == SW_SYMBOL_MODULE) {
        write_link(out, SW_SYMBOL_STRING, out->symbols->modules.items[id].name);
        write_link(out, SW_SYMBOL_STRING, out->symbols->modules.items[id].build_id);
    }
}

static void write_code(writer *out, sw_symbol_kind kind)
{
    sw_id previous = 0;
    for (size_t id = 1; id < out->past.counts[kind]; id++) {
        sw_id origin = brought_from(&out->past, kind, id);
        if (!origin) {
            origin = sw_symbol_match_get(out->match, kind, id);
            if (origin == 0 || origin == SW_ID_NOT_FOUND) {
                sw_buffer_put_varint(&out->streams[ORIGINS], 0);
                sw_symbol_write(out->symbols, kind, id, &out->streams[LITERALS]);
                continue;
            }
            sw_buffer_put_varint(&out->streams[ORIGINS], 1 + sw_zigzag((int64_t)origin - previous));
            previous = origin;
        }
        write_links(out, kind, id);
    }
}

/* A code frame mostly calls what it called last. Otherwise the callee is mostly new, and near the last new one. */
static void write_stacks(writer *out)
{
    size_t count = out->past.counts[SW_SYMBOL_STACK];
    sw_buffer *parents = &out->streams[PARENTS];
    sw_buffer *callees = &out->streams[CALLEES];
    if (!sw_buffer_reserve(parents, count * ID_BYTES_MAX) || !sw_buffer_reserve(callees, count * ID_BYTES_MAX))
        return;
    uint8_t *next_parent = parents->data;
    uint8_t *next_callee = callees->data;
    const sw_stack *stacks = out->symbols->stacks.items;
    sw_id *last_called = out->past.callees;
    sw_id previous = 0;
    for (size_t id = 1; id < count; id++) {
        sw_stack stack = stacks[id];
        sw_id *expected = &last_called[stacks[stack.parent].code_frame];
        uint64_t differs = stack.code_frame != *expected;
        next_parent = sw_varint_write(next_parent, id - stack.parent);
        next_callee = sw_varint_write(next_callee, differs * (1 + sw_zigzag((int64_t)stack.code_frame - previous)));
        previous = differs ? stack.code_frame : previous;
        *expected = stack.code_frame;
    }
    parents->size = (size_t)(next_parent - parents->data);
    callees->size = (size_t)(next_callee - callees->data);
}

void sw_message_symbols_write(const sw_symbols *symbols, const sw_symbol_match *match, sw_buffer *out)
{
    writer self = {.symbols = symbols, .match = match};
    if (match->dictionary)
        memcpy(self.past.dictionary_counts, match->dictionary->counts, sizeof self.past.dictionary_counts);
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        self.past.counts[kind] = sw_symbols_count(symbols, kind);
        sw_buffer_put_varint(out, self.past.counts[kind] - 1);
    }
    if (!start_history(&self.past)) {
        out->failed = true;
        return;
    }
    for (size_t kind = SW_DICTIONARY_KINDS; kind-- > 0;)
        write_code(&self, (sw_symbol_kind)kind);
    write_stacks(&self);
    for (size_t id = 1; id < symbols->attributes.count; id++)
        sw_symbol_write(symbols, SW_SYMBOL_ATTRIBUTE, id, &self.streams[LITERALS]);
    for (size_t i = 0; i < STREAMS; i++) {
        out->failed |= self.streams[i].failed;
        sw_buffer_put_sized(out, sw_buffer_slice(&self.streams[i]));
        sw_buffer_free(&self.streams[i]);
    }
    sw_free(self.past.callees);
}

typedef struct {
    history past;
    const sw_symbols *dictionary;
    sw_interner *interner;
    sw_cursor streams[STREAMS];
} reader;

static inline sw_id read_link(reader *in, sw_symbol_kind kind, sw_id origin)
{
    if (!origin || in->past.own_ids[kind][origin])
        return in->past.own_ids[kind][origin];
    uint64_t own = in->past.last_link[kind] + (uint64_t)sw_cursor_signed(&in->streams[LINKS]);
    if (own == 0 || own >= in->past.counts[kind] || in->past.origins[kind][own])
        return (sw_id)sw_cursor_fail(&in->streams[LINKS]);
    note_link(&in->past, kind, origin, (sw_id)own);
    return (sw_id)own;
}

/* The table has room for it. */
static inline void copy_symbol(reader *in, sw_symbol_kind kind, sw_id origin)
{
    const sw_symbols *dictionary = in->dictionary;
    sw_symbols *symbols = &in->interner->symbols;
    if (kind == SW_SYMBOL_CODE_FRAME) {
        sw_code_frame *frame = &symbols->code_frames.items[symbols->code_frames.count++];
        *frame = dictionary->code_frames.items[origin];
        frame->function = read_link(in, SW_SYMBOL_FUNCTION, frame->function);
        frame->module = read_link(in, SW_SYMBOL_MODULE, frame->module);
        frame->category = read_link(in, SW_SYMBOL_STRING, frame->category);
    } else if (kind == SW_SYMBOL_FUNCTION) {
        sw_function *function = &symbols->functions.items[symbols->functions.count++];
        *function = dictionary->functions.items[origin];
        function->name = read_link(in, SW_SYMBOL_STRING, function->name);
        function->system_name = read_link(in, SW_SYMBOL_STRING, function->system_name);
        function->file = read_link(in, SW_SYMBOL_STRING, function->file);
    } else if (kind == SW_SYMBOL_MODULE) {
        sw_module *module = &symbols->modules.items[symbols->modules.count++];
        module->name = read_link(in, SW_SYMBOL_STRING, dictionary->modules.items[origin].name);
        module->build_id = read_link(in, SW_SYMBOL_STRING, dictionary->modules.items[origin].build_id);
    } else {
        symbols->strings.items[symbols->strings.count++] = dictionary->strings.items[origin];
    }
}

/* False when memory runs out. */
static bool read_code(reader *in, sw_symbol_kind kind)
{
    size_t bound = in->past.dictionary_counts[kind];
    uint64_t previous = 0;
    for (size_t id = 1; id < in->past.counts[kind]; id++) {
        sw_id origin = brought_from(&in->past, kind, id);
        uint64_t number = origin ? 0 : sw_cursor_short_varint(&in->streams[ORIGINS]);
        if (number) {
            previous += (uint64_t)sw_unzigzag(number - 1);
            origin = (sw_id)(previous && previous < bound ? previous : sw_cursor_fail(&in->streams[ORIGINS]));
        }
        if (origin)
            copy_symbol(in, kind, origin);
        else if (!sw_symbol_read(&in->streams[LITERALS], in->interner, kind))
            return false;
    }
    return true;
}

static void read_stacks(reader *in)
{
    sw_stack *stacks = in->interner->symbols.stacks.items;
    sw_cursor parents = in->streams[PARENTS]; /* copies, which stay in registers */
    sw_cursor callees = in->streams[CALLEES];
    uint64_t previous = 0;
    for (size_t id = 1; id < in->past.counts[SW_SYMBOL_STACK]; id++) {
        uint64_t parent = id - sw_cursor_varint(&parents);
        uint64_t number = sw_cursor_varint(&callees);
        previous += number ? (uint64_t)sw_unzigzag(number - 1) : 0;
        if (parent >= id || previous >= in->past.counts[SW_SYMBOL_CODE_FRAME]) {
            sw_cursor_fail(&in->streams[CALLEES]);
            return;
        }
        sw_id *expected = &in->past.callees[stacks[parent].code_frame];
        *expected = number ? (sw_id)previous : *expected;
        stacks[id] = (sw_stack){(sw_id)parent, *expected};
    }
    in->streams[PARENTS] = parents;
    in->streams[CALLEES] = callees;
    in->interner->symbols.stacks.count = in->past.counts[SW_SYMBOL_STACK];
}

/* False when memory runs out. */
static bool read_all(reader *in)
{
    sw_symbols *symbols = &in->interner->symbols;
    const size_t *counts = in->past.counts;
    bool fits = start_history(&in->past) && SW_VEC_RESERVE(&symbols->strings, counts[SW_SYMBOL_STRING]) &&
                SW_VEC_RESERVE(&symbols->modules, counts[SW_SYMBOL_MODULE]) &&
                SW_VEC_RESERVE(&symbols->functions, counts[SW_SYMBOL_FUNCTION]) &&
                SW_VEC_RESERVE(&symbols->code_frames, counts[SW_SYMBOL_CODE_FRAME]) &&
                SW_VEC_RESERVE(&symbols->stacks, counts[SW_SYMBOL_STACK]);
    for (size_t kind = SW_DICTIONARY_KINDS; fits && kind-- > 0;)
        fits = read_code(in, (sw_symbol_kind)kind);
    if (fits)
        read_stacks(in);
    for (size_t id = 1; fits && id < counts[SW_SYMBOL_ATTRIBUTE]; id++)
        fits = sw_symbol_read(&in->streams[LITERALS], in->interner, SW_SYMBOL_ATTRIBUTE);
    return fits;
}

sw_status sw_message_symbols_read(sw_cursor *in, const sw_dictionary *dictionary, sw_interner *interner,
                                  sw_error *error)
{
    reader self = {.dictionary = dictionary ? &dictionary->interner.symbols : NULL, .interner = interner};
    for (sw_symbol_kind kind = 0; dictionary && kind < SW_DICTIONARY_KINDS; kind++)
        self.past.dictionary_counts[kind] = sw_symbols_count(self.dictionary, kind);
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        self.past.counts[kind] = sw_cursor_count(in) + 1;
    for (size_t i = 0; i < STREAMS; i++)
        self.streams[i] = sw_cursor_over(sw_cursor_sized(in));
    bool fits = in->failed || read_all(&self);
    sw_free(self.past.callees);
    if (!fits)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < STREAMS; i++)
        in->failed |= self.streams[i].failed || sw_cursor_left(&self.streams[i]);
    if (in->failed || sw_symbols_validate(&interner->symbols, NULL, error) != SW_OK)
        return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's symbols do not decode");
    return SW_OK;
}
