/* A stack is looked up one byte earlier where it calls another than where a sample ends in it, so each of the source's
 * stacks may become two. They are one where both lookups agree, as they mostly do. */
#include "symbols/naming.h"

#include "base/id_map.h"
#include "model/importer.h"

/* Consecutive code frames of the result. */
typedef struct {
    sw_id first;
    uint32_t count; /* 0 until it is known */
} expansion;

typedef struct {
    const sw_symbols *source;
    sw_symbols *target;
    const sw_index **indexes;   /* by module */
    expansion (*expansions)[2]; /* by code frame: as the innermost, and as a caller */
    sw_id_map strings;          /* by where an index keeps their text */
    sw_id_map functions;        /* by name and file */
    sw_source_places places[2];
    bool failed;
} namer;

static bool wants_name(const sw_code_frame *frame)
{
    return frame->module && frame->offset && !frame->line &&
           !(frame->flags & (SW_CODE_FRAME_INLINED | SW_CODE_FRAME_CUT));
}

/* Fills `indexes`, by module, for the modules that have code frames to name. */
static sw_status find_indexes(sw_resolver *resolver, const sw_symbols *source, const sw_index **indexes, bool *any,
                              sw_error *error)
{
    bool *asked = sw_alloc(source->modules.count, sizeof *asked);
    sw_status status = asked ? SW_OK : SW_FAIL_MEMORY(error);
    *any = false;
    for (size_t id = 1; status == SW_OK && id < source->code_frames.count && (indexes || !*any); id++) {
        const sw_code_frame *frame = &source->code_frames.items[id];
        if (!wants_name(frame) || asked[frame->module])
            continue;
        asked[frame->module] = true;
        const sw_index *index = NULL;
        sw_slice build_id = sw_symbols_string(source, source->modules.items[frame->module].build_id);
        status = sw_resolver_index(resolver, build_id, &index, error);
        *any |= index != NULL;
        if (indexes)
            indexes[frame->module] = index;
    }
    sw_free(asked);
    return status;
}

sw_status sw_naming_applies(sw_resolver *resolver, const sw_symbols *source, bool *applies, sw_error *error)
{
    return find_indexes(resolver, source, NULL, applies, error);
}

static sw_id add_string(namer *self, sw_slice text)
{
    sw_id id = text.size ? sw_id_map_get(&self->strings, (uintptr_t)text.data) : 0;
    if (id || !text.size)
        return id;
    id = (sw_id)self->target->strings.count;
    self->failed |=
        !SW_VEC_PUSH(&self->target->strings, text) || !sw_id_map_set(&self->strings, (uintptr_t)text.data, id);
    return id;
}

static sw_id add_function(namer *self, const sw_source_place *place)
{
    sw_function function = {.name = add_string(self, place->function)};
    function.file = add_string(self, place->file);
    uint64_t key = (uint64_t)function.name << 32 | function.file;
    sw_id id = sw_id_map_get(&self->functions, key);
    if (id)
        return id;
    id = (sw_id)self->target->functions.count;
    self->failed |= !SW_VEC_PUSH(&self->target->functions, function) || !sw_id_map_set(&self->functions, key, id);
    return id;
}

static expansion add_code_frames(namer *self, sw_id id, const sw_source_places *places)
{
    sw_code_frame frame = self->source->code_frames.items[id];
    bool has_name = self->source->functions.items[frame.function].name != 0;
    if (places->count == 0 || (has_name && places->count == 1 && !places->items[0].line))
        return (expansion){id, 1};
    expansion added = {(sw_id)self->target->code_frames.count, (uint32_t)places->count};
    for (size_t i = 0; i < places->count; i++) {
        frame.function = add_function(self, &places->items[i]);
        frame.line = places->items[i].line;
        self->failed |= !SW_VEC_PUSH(&self->target->code_frames, frame);
        frame.flags |= SW_CODE_FRAME_INLINED;
    }
    return added;
}

static bool are_same_places(const sw_source_places *a, const sw_source_places *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->items[i].function.data == b->items[i].function.data && a->items[i].line == b->items[i].line &&
               sw_slice_equal(a->items[i].file, b->items[i].file);
    return same;
}

static const expansion *expand(namer *self, sw_id id)
{
    expansion *known = self->expansions[id];
    if (known->count)
        return known;
    const sw_code_frame *frame = &self->source->code_frames.items[id];
    const sw_index *index = wants_name(frame) ? self->indexes[frame->module] : NULL;
    for (int is_caller = 0; is_caller < 2; is_caller++) {
        self->places[is_caller].count = 0;
        self->failed |=
            index && !sw_index_name(index, frame->offset, frame->flags, is_caller, &self->places[is_caller]);
    }
    known[0] = add_code_frames(self, id, &self->places[0]);
    known[1] =
        are_same_places(&self->places[0], &self->places[1]) ? known[0] : add_code_frames(self, id, &self->places[1]);
    return known;
}

static sw_id add_stacks(namer *self, sw_id parent, expansion code_frames)
{
    for (uint32_t i = 0; i < code_frames.count; i++) {
        self->failed |= !SW_VEC_PUSH(&self->target->stacks, (sw_stack){parent, code_frames.first + i});
        parent = (sw_id)self->target->stacks.count - 1;
    }
    return parent;
}

/* `as_caller` is by the source's stack. */
static void name_stacks(namer *self, sw_id *as_innermost, sw_id *as_caller)
{
    const sw_stack *stacks = self->source->stacks.items;
    const sw_code_frame *frames = self->source->code_frames.items;
    for (size_t id = 1; id < self->source->stacks.count; id++)
        as_caller[stacks[id].parent] = stacks[id].parent != 0;
    for (size_t id = 1; id < self->source->stacks.count && !self->failed; id++) {
        sw_stack stack = stacks[id];
        sw_id parent = as_caller[stack.parent];
        /* Where the producer gave the inlined calls at an address itself, the function around them stays as it gave it.
         */
        sw_id outer = stacks[stack.parent].code_frame;
        if ((frames[stack.code_frame].flags & SW_CODE_FRAME_INLINED) && wants_name(&frames[outer]))
            parent = add_stacks(self, as_caller[stacks[stack.parent].parent], (expansion){outer, 1});
        const expansion *code_frames = expand(self, stack.code_frame);
        as_innermost[id] = add_stacks(self, parent, code_frames[0]);
        if (as_caller[id])
            as_caller[id] = code_frames[1].first == code_frames[0].first ? as_innermost[id]
                                                                         : add_stacks(self, parent, code_frames[1]);
    }
}

/* Always true, to fit in an expression. */
static bool copy_bytes(void *to, const void *from, size_t size)
{
    if (to && from)
        memcpy(to, from, size);
    return true;
}

#define COPY_TABLE(to, from)               \
    (SW_VEC_EXTEND((to), (from)->count) && \
     copy_bytes((to)->items, (from)->items, (from)->count * sizeof *(from)->items))

static bool copy_all_but_stacks(sw_symbols *target, const sw_symbols *source)
{
    return COPY_TABLE(&target->strings, &source->strings) && COPY_TABLE(&target->modules, &source->modules) &&
           COPY_TABLE(&target->functions, &source->functions) &&
           COPY_TABLE(&target->code_frames, &source->code_frames) &&
           COPY_TABLE(&target->attributes, &source->attributes) && SW_VEC_EXTEND(&target->stacks, 1);
}

sw_status sw_naming_run(sw_resolver *resolver, const sw_symbols *source, sw_named_symbols *named, sw_error *error)
{
    *named = (sw_named_symbols){0};
    namer self = {.source = source, .target = &named->symbols};
    self.indexes = sw_alloc(source->modules.count, sizeof(const sw_index *));
    bool any = false;
    sw_status status = self.indexes ? find_indexes(resolver, source, self.indexes, &any, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK && any) {
        self.expansions = sw_alloc(source->code_frames.count, sizeof *self.expansions);
        named->stacks = sw_alloc(source->stacks.count, sizeof *named->stacks);
        sw_id *as_caller = sw_alloc(source->stacks.count, sizeof *as_caller);
        self.failed = !self.expansions || !named->stacks || !as_caller || !copy_all_but_stacks(self.target, source);
        if (!self.failed)
            name_stacks(&self, named->stacks, as_caller);
        sw_free(as_caller);
    }
    sw_free((void *)self.indexes);
    sw_free(self.expansions);
    sw_id_map_free(&self.strings);
    sw_id_map_free(&self.functions);
    SW_VEC_FREE(&self.places[0]);
    SW_VEC_FREE(&self.places[1]);
    return self.failed || named->symbols.stacks.count > UINT32_MAX ? SW_FAIL_MEMORY(error) : status;
}

void sw_named_symbols_free(sw_named_symbols *named)
{
    sw_symbols_free(&named->symbols);
    sw_free(named->stacks);
    named->stacks = NULL;
}

uint32_t sw_stack_columns(sw_table_id table, uint32_t columns)
{
    uint32_t found = 0;
    for (; columns; columns &= columns - 1) {
        size_t column = (size_t)__builtin_ctz(columns);
        const sw_column_info *info = sw_column_describe(table, column);
        if (info->kind == SW_COLUMN_SYMBOL && info->target == SW_SYMBOL_STACK)
            found |= SW_BIT(column);
    }
    return found;
}

static bool adopt_names(sw_recording *recording, const sw_named_symbols *named)
{
    sw_interner old = recording->interner;
    sw_importer importer = {0};
    bool ready =
        sw_interner_init(&recording->interner) && sw_importer_init(&importer, &named->symbols, &recording->interner);
    for (sw_table_id id = 0; ready && id < SW_TABLES; id++) {
        sw_table *table = &recording->tables[id];
        for (uint32_t left = sw_stack_columns(id, SW_ALL_BITS); left; left &= left - 1) {
            int64_t *cells = table->columns[__builtin_ctz(left)];
            for (size_t row = 0; cells && row < table->rows; row++)
                cells[row] = named->stacks[cells[row]];
        }
        sw_import_table(&importer, id, table);
    }
    if (ready)
        recording->attributes = sw_import(&importer, SW_SYMBOL_ATTRIBUTE, recording->attributes);
    else
        sw_recording_fail(recording);
    sw_importer_free(&importer);
    sw_interner_free(&old);
    return !sw_recording_failed(recording);
}

sw_status sw_recording_name(sw_recording *recording, sw_resolver *resolver, sw_error *error)
{
    if (sw_recording_failed(recording))
        return SW_FAIL_MEMORY(error);
    sw_named_symbols named;
    sw_status status = sw_naming_run(resolver, &recording->interner.symbols, &named, error);
    if (status == SW_OK && named.stacks && !adopt_names(recording, &named))
        status = SW_FAIL_MEMORY(error);
    sw_named_symbols_free(&named);
    return status;
}
