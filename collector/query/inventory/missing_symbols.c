#include "query/inventory/missing_symbols.h"

#include "api/v1/query_json.h"
#include "query/inventory/inventory.h"
#include "query/profile/call_tree.h"
#include "query/profile/profile_query.h"
#include "symbols/resolver.h"

enum {
    SAMPLES,
    CRASHES,
    MEASURES,
};

/* The text belongs to one of the profiles. */
typedef struct {
    sw_slice name;
    sw_slice build_id;
    sw_sum self[MEASURES];
    sw_sum total[MEASURES];
} unnamed_module;

typedef struct {
    sw_profile profiles[MEASURES];
    sw_tally tally;
    const sw_symbols *symbols; /* of the segment, once it has a crash */
    sw_key_set keys;           /* a build id, or the name of a module that has none */
    SW_VEC(unnamed_module) modules;
    sw_buffer type;
} survey;

static int preference(const sw_type_choice *choice)
{
    return sw_slice_is(choice->type.name, "cpu") ? 2 : sw_slice_is(choice->type.name, "samples");
}

/* On a scan of its own, so that the uploads are not counted twice in the coverage. */
static sw_status choose_type(const sw_selection *selection, sw_buffer *type, sw_error *error)
{
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    sw_type_set types = {0};
    sw_status status = sw_scan_open(selection, &coverage, &scan, error);
    if (status == SW_OK)
        status = sw_inventory_types(scan, &types, error);
    size_t best = 0;
    for (size_t i = 1; i < types.choices.count; i++) {
        const sw_type_choice *a = &types.choices.items[i];
        const sw_type_choice *b = &types.choices.items[best];
        if (a->uploads != b->uploads ? a->uploads > b->uploads : preference(a) > preference(b))
            best = i;
    }
    if (status == SW_OK && types.choices.count)
        sw_type_set_spell(&types, best, type);
    else
        sw_buffer_put(type, sw_text("samples"));
    sw_type_set_free(&types);
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
    return status == SW_OK && type->failed ? SW_FAIL_MEMORY(error) : status;
}

static sw_status add_crashes(void *context, sw_visit *visit, sw_error *error)
{
    survey *self = context;
    sw_rows rows;
    SW_TRY(sw_visit_select(visit, SW_TABLE_CRASHES, SW_BIT(SW_CRASH_STACK), &rows, error));
    if (rows.count && !self->symbols) {
        const sw_symbols *symbols = NULL;
        SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_CODE, &symbols, error));
        if (!sw_tally_prepare(&self->tally, symbols))
            return SW_FAIL_MEMORY(error);
        self->symbols = symbols;
    }
    for (size_t i = 0; i < rows.count; i++)
        sw_tally_add(&self->tally, sw_table_ref(rows.table, SW_CRASH_STACK, sw_rows_at(&rows, i)), 1);
    return SW_OK;
}

static sw_status merge_crashes(void *context, sw_visit *visit, sw_error *error)
{
    (void)visit;
    survey *self = context;
    const sw_symbols *symbols = self->symbols;
    self->symbols = NULL;
    return symbols ? sw_tally_flush(&self->tally, symbols, &self->profiles[CRASHES], error) : SW_OK;
}

/* Sets `numbers`, by the profile's module, to its position among the survey's plus 1. */
static bool number_modules(survey *self, const sw_symbols *symbols, size_t *numbers)
{
    for (size_t id = 1; id < symbols->modules.count; id++) {
        unnamed_module found = {.name = sw_symbols_string(symbols, symbols->modules.items[id].name),
                                .build_id = sw_symbols_string(symbols, symbols->modules.items[id].build_id)};
        size_t position = sw_key_set_add(&self->keys, found.build_id.size ? found.build_id : found.name);
        if (position == SW_NO_KEY || (position == self->modules.count && !SW_VEC_PUSH(&self->modules, found)))
            return false;
        if (sw_slice_compare(found.name, self->modules.items[position].name) < 0)
            self->modules.items[position].name = found.name;
        numbers[id] = position + 1;
    }
    return true;
}

static size_t unnamed_in(const sw_symbols *symbols, const size_t *numbers, sw_id stack)
{
    const sw_code_frame *frame = &symbols->code_frames.items[symbols->stacks.items[stack].code_frame];
    return symbols->functions.items[frame->function].name ? 0 : numbers[frame->module];
}

/* A stack counts once in a module's total, where it first enters the module. */
static bool measure(survey *self, size_t which)
{
    const sw_profile *profile = &self->profiles[which];
    const sw_symbols *symbols = &profile->interner.symbols;
    const sw_stack *stacks = symbols->stacks.items;
    size_t *numbers = sw_alloc(symbols->modules.count, sizeof *numbers);
    bool ready = numbers && number_modules(self, symbols, numbers);
    size_t *on_path = sw_alloc(self->modules.count + 1, sizeof *on_path);
    sw_call_node *nodes = sw_call_tree_build(stacks, profile->values.items, profile->values.count);
    ready = ready && on_path && nodes && sw_call_tree_sort(nodes, stacks, symbols);
    for (sw_id before = 0, node = 0; ready && (node = sw_call_tree_next(nodes, stacks, before)); before = node) {
        for (; before != stacks[node].parent; before = stacks[before].parent)
            on_path[unnamed_in(symbols, numbers, before)]--;
        size_t number = unnamed_in(symbols, numbers, node);
        bool enters = on_path[number]++ == 0;
        if (!number)
            continue;
        self->modules.items[number - 1].self[which] += profile->values.items[node];
        self->modules.items[number - 1].total[which] += enters ? nodes[node].total : 0;
    }
    sw_free(nodes);
    sw_free(on_path);
    sw_free(numbers);
    return ready;
}

/* What stays unnamed in a build that has all its functions, such as a linker's stubs, no upload would name. */
static sw_status keep_those_lacking(survey *self, const sw_selection *selection, sw_error *error)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->modules.count; i++) {
        const unnamed_module *module = &self->modules.items[i];
        if (module->total[SAMPLES] == 0 && module->total[CRASHES] == 0)
            continue;
        sw_resolver resolver = {.symbols = selection->symbols, .tenant = selection->tenant};
        const sw_index *index = NULL;
        sw_status status = sw_resolver_index(&resolver, module->build_id, &index, error);
        if (!index || index->facts.detail < SW_NAMES_FUNCTIONS || sw_segments_are_unknown(&index->segments))
            self->modules.items[kept++] = *module;
        sw_resolver_free(&resolver);
        SW_TRY(status);
    }
    self->modules.count = kept;
    return SW_OK;
}

static int compare_modules(const void *left, const void *right)
{
    const unnamed_module *a = left;
    const unnamed_module *b = right;
    int order = SW_ORDER(!a->build_id.size, !b->build_id.size);
    order = order ? order : SW_ORDER(b->total[CRASHES], a->total[CRASHES]);
    order = order ? order : SW_ORDER(b->self[CRASHES], a->self[CRASHES]);
    order = order ? order : SW_ORDER(b->self[SAMPLES], a->self[SAMPLES]);
    order = order ? order : SW_ORDER(b->total[SAMPLES], a->total[SAMPLES]);
    order = order ? order : sw_slice_compare(a->name, b->name);
    return order ? order : sw_slice_compare(a->build_id, b->build_id);
}

static void put_or_null(sw_json_writer *json, const char *name, sw_slice text)
{
    if (text.size)
        sw_json_put_string(json, name, text);
    else
        sw_json_put_null(json, name);
}

static void write_module(const unnamed_module *module, const sw_profile *samples, sw_json_writer *json)
{
    sw_build_id digits = sw_build_id_parse(module->build_id);
    sw_debug_id debug_id = sw_debug_id_of_build(&digits);
    if (!debug_id.text[0] || (module->build_id.size && memchr(module->build_id.data, '-', module->build_id.size)))
        debug_id = sw_debug_id_parse(module->build_id);
    sw_json_open_object(json, NULL);
    sw_json_put_string(json, "name", module->name);
    put_or_null(json, "build_id", module->build_id);
    put_or_null(json, "debug_id", sw_text(debug_id.text));
    sw_json_put_integer(json, "crashes", module->total[CRASHES]);
    sw_json_put_integer(json, "self", sw_profile_scale(samples, module->self[SAMPLES]));
    sw_json_put_integer(json, "total", sw_profile_scale(samples, module->total[SAMPLES]));
    sw_json_put_real(json, "share", samples->total ? (double)module->total[SAMPLES] / (double)samples->total : 0);
    sw_json_close_object(json);
}

static sw_status run(survey *self, sw_scan *scan, sw_slice type, size_t limit, sw_json_writer *json, sw_error *error)
{
    sw_profile *samples = &self->profiles[SAMPLES];
    if (!sw_profile_init(samples, SW_DETAIL_EVERYTHING) ||
        !sw_profile_init(&self->profiles[CRASHES], SW_DETAIL_EVERYTHING))
        return SW_FAIL_MEMORY(error);
    if (type.size == 0) {
        SW_TRY(choose_type(sw_scan_selection(scan), &self->type, error));
        type = sw_buffer_slice(&self->type);
    }
    sw_sample_type found;
    SW_TRY(sw_profile_query(scan, type, NULL, samples, &found, error));
    sw_pass crashes = {.context = self,
                       .tables = SW_BIT(SW_TABLE_CRASHES),
                       .uncounted = true,
                       .upload = add_crashes,
                       .end_segment = merge_crashes};
    SW_TRY(sw_scan_run(scan, &crashes, error));
    if (!measure(self, SAMPLES) || !measure(self, CRASHES))
        return SW_FAIL_MEMORY(error);
    SW_TRY(keep_those_lacking(self, sw_scan_selection(scan), error));
    SW_VEC_SORT(&self->modules, compare_modules);

    sw_type_write(&found, json);
    sw_json_put_integer(json, "total", sw_profile_scale(samples, samples->total));
    sw_json_put_integer(json, "crashes", self->profiles[CRASHES].total);
    sw_json_put_integer(json, "count", self->modules.count);
    sw_json_open_array(json, "modules");
    for (size_t i = 0; i < self->modules.count && i < limit; i++)
        write_module(&self->modules.items[i], samples, json);
    sw_json_close_array(json);
    return SW_OK;
}

sw_status sw_missing_symbols_write(sw_scan *scan, sw_slice type, size_t limit, sw_json_writer *json, sw_error *error)
{
    survey self = {0};
    sw_status status = run(&self, scan, type, limit, json, error);
    for (size_t i = 0; i < MEASURES; i++)
        sw_profile_free(&self.profiles[i]);
    sw_tally_free(&self.tally);
    sw_key_set_free(&self.keys);
    SW_VEC_FREE(&self.modules);
    sw_buffer_free(&self.type);
    return status;
}
