/* A stack is looked up one byte earlier where it calls another than where a sample ends in it, so each of the source's
 * stacks may become two. They are one where both lookups agree, as they mostly do. */
#include "symbols/naming.h"

#include "base/id_map.h"
#include "model/importer.h"
#include "symbols/map_finder.h"

/* Consecutive code frames of the result. */
typedef struct {
    sw_id first; /* 0 until it is known */
    uint32_t count;
} expansion;

/* The maps of each script, and of each build of Java, that the code frames are in. */
typedef struct {
    sw_id_map numbers; /* by sw_maps_key: from 1 */
    SW_VEC(sw_found_maps) found;
} map_table;

typedef struct {
    const sw_symbols *source;
    sw_symbols *target;
    sw_retracer *retracer;
    map_table maps;
    sw_id_map map_modules;      /* by where a map's index is */
    sw_id_map outlines;         /* the code frames that are in one of R8's outlines */
    const sw_index **indexes;   /* by module */
    expansion (*expansions)[2]; /* by code frame: as the innermost, and as a caller */
    sw_id_map strings;          /* by where an index keeps their text */
    sw_key_set functions;       /* those that were added, in their order */
    sw_source_places places[2];
    bool failed;
} namer;

static bool wants_name(const sw_code_frame *frame)
{
    return frame->module && frame->offset && !frame->line &&
           !(frame->flags & (SW_CODE_FRAME_INLINED | SW_CODE_FRAME_CUT));
}

static void want_module(sw_symbol_store *symbols, sw_slice tenant, const sw_symbols *source, sw_id id)
{
    const sw_module *module = &source->modules.items[id];
    sw_symbol_store_want(symbols, (sw_wanted){SW_WANTED_SYMBOLS, tenant, sw_symbols_string(source, module->build_id),
                                              sw_symbols_string(source, module->name)});
}

void sw_recording_want_symbols(const sw_recording *recording, sw_symbol_store *symbols)
{
    const sw_symbols *source = &recording->interner.symbols;
    bool *asked = sw_symbol_store_has_finder(symbols) ? sw_alloc(source->modules.count, sizeof *asked) : NULL;
    for (size_t id = 1; asked && id < source->code_frames.count; id++) {
        const sw_code_frame *frame = &source->code_frames.items[id];
        if (wants_name(frame) && !asked[frame->module]) {
            asked[frame->module] = true;
            want_module(symbols, recording->tenant, source, frame->module);
        }
    }
    sw_free(asked);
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
        if (!index || index->facts.detail < SW_NAMES_LINES || !index->facts.unwind_rules)
            want_module(resolver->symbols, resolver->tenant, source, frame->module);
        *any |= index != NULL;
        if (indexes)
            indexes[frame->module] = index;
    }
    sw_free(asked);
    return status;
}

/* With `wants_all` false, it stops at the first that it finds. */
static sw_status find_maps(sw_resolver *resolver, const sw_symbols *source, bool wants_all, map_table *maps, bool *any,
                           sw_error *error)
{
    for (size_t id = 1; id < source->code_frames.count && (wants_all || !*any); id++) {
        const sw_code_frame *frame = &source->code_frames.items[id];
        sw_mapped_kind kind;
        uint64_t key = sw_maps_key(source, frame, &kind);
        if (!key || sw_id_map_get(&maps->numbers, key))
            continue;
        sw_found_maps found;
        SW_TRY(sw_maps_find(resolver, kind, sw_symbols_string(source, source->modules.items[frame->module].build_id),
                            sw_symbols_string(source, (sw_id)key), &found, error));
        if (!SW_VEC_PUSH(&maps->found, found) || !sw_id_map_set(&maps->numbers, key, (uint32_t)maps->found.count))
            return SW_FAIL_MEMORY(error);
        *any |= found.count > 0;
    }
    return SW_OK;
}

static void free_maps(map_table *maps)
{
    sw_id_map_free(&maps->numbers);
    SW_VEC_FREE(&maps->found);
}

sw_status sw_naming_applies(sw_resolver *resolver, const sw_symbols *source, bool *applies, sw_error *error)
{
    SW_TRY(find_indexes(resolver, source, NULL, applies, error));
    map_table maps = {0};
    sw_status status = find_maps(resolver, source, false, &maps, applies, error);
    free_maps(&maps);
    return status;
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

/* With `is_bare`, the function's class is only in its system name. */
static sw_id add_function(namer *self, const sw_source_place *place, uint32_t flags, bool is_bare)
{
    sw_function function = {.name = add_string(self, place->function),
                            .start_line = place->start_line,
                            .start_column = place->start_column,
                            .flags = flags};
    function.file = add_string(self, place->file);
    const uint8_t *dot = is_bare && function.name ? memrchr(place->function.data, '.', place->function.size) : NULL;
    if (dot) {
        function.system_name = function.name;
        function.name = add_string(self, sw_slice_after(place->function, (size_t)(dot + 1 - place->function.data)));
    }
    size_t number = sw_key_set_add(&self->functions, sw_slice_of(&function, sizeof function));
    size_t id = self->source->functions.count + number;
    self->failed |= number == SW_NO_KEY ||
                    (id == self->target->functions.count && !SW_VEC_PUSH(&self->target->functions, function));
    return self->failed ? 0 : (sw_id)id;
}

/* Adds copies of `frame` at the places. */
static expansion add_places(namer *self, sw_code_frame frame, const sw_source_place *places, size_t count,
                            uint32_t function_flags, bool is_bare)
{
    expansion added = {(sw_id)self->target->code_frames.count, (uint32_t)count};
    for (size_t i = 0; i < count; i++) {
        frame.function = add_function(self, &places[i], function_flags, is_bare);
        frame.line = places[i].line;
        frame.column = places[i].column;
        self->failed |= !SW_VEC_PUSH(&self->target->code_frames, frame);
        frame.flags |= SW_CODE_FRAME_INLINED;
    }
    return added;
}

static expansion add_code_frames(namer *self, sw_id id, const sw_source_places *places)
{
    sw_code_frame frame = self->source->code_frames.items[id];
    bool has_name = self->source->functions.items[frame.function].name != 0;
    if (places->count == 0 || (has_name && places->count == 1 && !places->items[0].line))
        return (expansion){id, 1};
    return add_places(self, frame, places->items, places->count, 0, false);
}

static sw_id module_of_map(namer *self, const sw_index *index)
{
    sw_id id = sw_id_map_get(&self->map_modules, (uintptr_t)index);
    if (id)
        return id;
    sw_module module = {.name = add_string(self, sw_text(index->facts.name))};
    module.build_id = add_string(self, sw_text(index->facts.debug_id.text));
    id = (sw_id)self->target->modules.count;
    self->failed |=
        !SW_VEC_PUSH(&self->target->modules, module) || !sw_id_map_set(&self->map_modules, (uintptr_t)index, id);
    return id;
}

/* A code frame that maps may name, in the form that their symbolizers take. */
typedef struct {
    const sw_found_maps *maps; /* NULL if it has none */
    sw_mapped_kind kind;
    sw_source_place place;
    bool is_bare;
} mapped_frame;

static mapped_frame describe_mapped(const namer *self, sw_id id)
{
    const sw_code_frame *frame = &self->source->code_frames.items[id];
    const sw_function *function = &self->source->functions.items[frame->function];
    mapped_frame made = {.place = {sw_symbols_string(self->source, function->name),
                                   sw_symbols_string(self->source, function->file), frame->line, frame->column,
                                   function->start_line, function->start_column}};
    uint32_t number = sw_id_map_get(&self->maps.numbers, sw_maps_key(self->source, frame, &made.kind));
    made.maps = number && self->maps.found.items[number - 1].count ? &self->maps.found.items[number - 1] : NULL;
    made.is_bare = made.kind == SW_MAPPED_JAVA && !sw_slice_contains(made.place.function, ".");
    if (made.is_bare)
        made.place.function = sw_symbols_string(self->source, function->system_name);
    return made;
}

/* Sets both of a code frame's expansions, by the first of its maps that knows it. */
static void expand_mapped(namer *self, sw_id id, const mapped_frame *mapped, expansion known[2])
{
    sw_code_frame frame = self->source->code_frames.items[id];
    uint32_t flags = self->source->functions.items[frame.function].flags;
    sw_source_places *places = &self->places[0];
    sw_retraced retraced = {0};
    const sw_index *index = NULL;
    places->count = 0;
    for (size_t i = 0; i < mapped->maps->count && places->count == 0; i++) {
        index = mapped->maps->items[i].index;
        sw_source_place found;
        if (mapped->kind == SW_MAPPED_JAVA)
            retraced = sw_proguard_name(self->retracer, index, &mapped->place, places);
        else if (sw_source_map_name(index, mapped->maps->items[i].match, &mapped->place, &found))
            self->failed |= !SW_VEC_PUSH(places, found);
    }
    self->failed |= self->retracer->failed || (retraced.is_outline && !sw_id_map_set(&self->outlines, id, 1));
    known[0] = known[1] = (expansion){id, 1};
    if (places->count == 0)
        return;
    frame.module = module_of_map(self, index);
    size_t skipped = retraced.is_synthesized && places->count > 1;
    known[0] = known[1] =
        add_places(self, frame, places->items + skipped, places->count - skipped, flags, mapped->is_bare);
    if (retraced.is_synthesized && !skipped)
        known[1].count = 0;
}

/* What a code frame becomes while the outline that it called is running; its count is 0 if the map does not say. */
static expansion expand_outline_caller(namer *self, sw_id id, uint32_t outline_line)
{
    mapped_frame caller = describe_mapped(self, id);
    expansion known[2] = {0};
    for (size_t i = 0; caller.maps && caller.kind == SW_MAPPED_JAVA && i < caller.maps->count && !known[0].count; i++) {
        uint32_t line =
            sw_proguard_outline_line(self->retracer, caller.maps->items[i].index, &caller.place, outline_line);
        if (line) {
            caller.place.line = line;
            expand_mapped(self, id, &caller, known);
        }
    }
    return known[0];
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
    if (known->first)
        return known;
    mapped_frame mapped = describe_mapped(self, id);
    if (mapped.maps) {
        expand_mapped(self, id, &mapped, known);
        return known;
    }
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
        expansion own[2] = {code_frames[0], code_frames[1]};
        expansion caller = sw_id_map_get(&self->outlines, stack.code_frame)
                               ? expand_outline_caller(self, outer, frames[stack.code_frame].line)
                               : (expansion){0};
        if (caller.count) {
            parent = as_caller[stacks[stack.parent].parent];
            own[0] = own[1] = caller;
        }
        as_innermost[id] = add_stacks(self, parent, own[0]);
        if (as_caller[id])
            as_caller[id] =
                own[1].first == own[0].first && own[1].count ? as_innermost[id] : add_stacks(self, parent, own[1]);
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
    namer self = {.source = source, .target = &named->symbols, .retracer = &resolver->retracer};
    self.indexes = sw_alloc(source->modules.count, sizeof(const sw_index *));
    bool any = false;
    sw_status status = self.indexes ? find_indexes(resolver, source, self.indexes, &any, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = find_maps(resolver, source, true, &self.maps, &any, error);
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
    sw_key_set_free(&self.functions);
    free_maps(&self.maps);
    sw_id_map_free(&self.map_modules);
    sw_id_map_free(&self.outlines);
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
