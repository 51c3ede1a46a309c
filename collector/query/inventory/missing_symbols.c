#include "query/inventory/missing_symbols.h"

#include "query/inventory/inventory.h"
#include "symbols/resolver.h"

typedef struct {
    sw_missing_symbols *missing;
    sw_tally tally;
    const sw_symbols *symbols; /* of the segment, once it has a crash */
    sw_key_set keys;           /* of the modules: a build id, or the name of one that has none */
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
    return symbols ? sw_tally_flush(&self->tally, symbols, &self->missing->crashes, error) : SW_OK;
}

/* Sets `numbers`, by the profile's module, to its position among the result's plus 1. */
static bool number_modules(survey *self, const sw_symbols *symbols, uint32_t *numbers)
{
    sw_missing_symbols *missing = self->missing;
    for (size_t id = 1; id < symbols->modules.count; id++) {
        sw_unnamed_module found = {.name = sw_symbols_string(symbols, symbols->modules.items[id].name),
                                   .build_id = sw_symbols_string(symbols, symbols->modules.items[id].build_id)};
        size_t position = sw_key_set_add(&self->keys, found.build_id.size ? found.build_id : found.name);
        if (position == SW_NO_KEY || (position == missing->modules.count && !SW_VEC_PUSH(&missing->modules, found)))
            return false;
        if (sw_slice_compare(found.name, missing->modules.items[position].name) < 0)
            missing->modules.items[position].name = found.name;
        numbers[id] = (uint32_t)position + 1;
    }
    return true;
}

/* The class of a code frame without a name is its module's number; that of all the others is 0. */
static bool measure(survey *self, const sw_profile *profile)
{
    sw_missing_symbols *missing = self->missing;
    const sw_symbols *symbols = &profile->interner.symbols;
    uint32_t *numbers = sw_alloc(symbols->modules.count, sizeof *numbers);
    uint32_t *classes = sw_alloc(symbols->code_frames.count, sizeof *classes);
    bool good = numbers && classes && number_modules(self, symbols, numbers);
    for (size_t id = 0; good && id < symbols->code_frames.count; id++) {
        const sw_code_frame *frame = &symbols->code_frames.items[id];
        classes[id] = symbols->functions.items[frame->function].name ? 0 : numbers[frame->module];
    }
    sw_top_entry *sums = sw_alloc(missing->modules.count + 1, sizeof *sums);
    good = good && sums && sw_top_add_up(profile, classes, missing->modules.count + 1, sums);
    for (size_t i = 0; good && i < missing->modules.count; i++) {
        sw_unnamed_module *module = &missing->modules.items[i];
        *(profile == &missing->crashes ? &module->crashes : &module->samples) = sums[i + 1];
    }
    sw_free(sums);
    sw_free(classes);
    sw_free(numbers);
    return good;
}

/* What stays unnamed in a build that has all its functions, such as a linker's stubs, no upload would name. */
static sw_status keep_those_lacking(sw_missing_symbols *missing, const sw_selection *selection, sw_error *error)
{
    size_t kept = 0;
    for (size_t i = 0; i < missing->modules.count; i++) {
        const sw_unnamed_module *module = &missing->modules.items[i];
        if (module->samples.total == 0 && module->crashes.total == 0)
            continue;
        sw_resolver resolver = {.symbols = selection->symbols, .tenant = selection->tenant};
        const sw_index *index = NULL;
        sw_status status = sw_resolver_index(&resolver, module->build_id, &index, error);
        if (!index || index->facts.detail < SW_NAMES_FUNCTIONS || sw_segments_are_unknown(&index->segments))
            missing->modules.items[kept++] = *module;
        sw_resolver_free(&resolver);
        SW_TRY(status);
    }
    missing->modules.count = kept;
    return SW_OK;
}

static int compare_modules(const void *left, const void *right)
{
    const sw_unnamed_module *a = left;
    const sw_unnamed_module *b = right;
    int order = SW_ORDER(!a->build_id.size, !b->build_id.size);
    order = order ? order : SW_ORDER(b->crashes.total, a->crashes.total);
    order = order ? order : SW_ORDER(b->crashes.self, a->crashes.self);
    order = order ? order : SW_ORDER(b->samples.self, a->samples.self);
    order = order ? order : SW_ORDER(b->samples.total, a->samples.total);
    order = order ? order : sw_slice_compare(a->name, b->name);
    return order ? order : sw_slice_compare(a->build_id, b->build_id);
}

static sw_status run(survey *self, sw_scan *scan, sw_slice type, sw_error *error)
{
    sw_missing_symbols *missing = self->missing;
    if (!sw_profile_init(&missing->crashes, SW_DETAIL_UNNAMED_MODULES))
        return SW_FAIL_MEMORY(error);
    if (type.size == 0) {
        SW_TRY(choose_type(sw_scan_selection(scan), &self->type, error));
        type = sw_buffer_slice(&self->type);
    }
    sw_profile_spec samples = {.type = type, .detail = SW_DETAIL_UNNAMED_MODULES};
    SW_TRY(sw_profile_view_query(scan, &samples, &missing->samples, error));
    sw_pass crashes = {.context = self,
                       .tables = SW_BIT(SW_TABLE_CRASHES),
                       .uncounted = true,
                       .upload = add_crashes,
                       .end_segment = merge_crashes};
    SW_TRY(sw_scan_run(scan, &crashes, error));
    if (!measure(self, &missing->samples.profile) || !measure(self, &missing->crashes))
        return SW_FAIL_MEMORY(error);
    SW_TRY(keep_those_lacking(missing, sw_scan_selection(scan), error));
    SW_VEC_SORT(&missing->modules, compare_modules);
    return SW_OK;
}

sw_status sw_missing_symbols_query(sw_scan *scan, sw_slice type, sw_missing_symbols *missing, sw_error *error)
{
    survey self = {.missing = missing};
    sw_status status = run(&self, scan, type, error);
    sw_tally_free(&self.tally);
    sw_key_set_free(&self.keys);
    sw_buffer_free(&self.type);
    return status;
}

void sw_missing_symbols_free(sw_missing_symbols *missing)
{
    sw_profile_view_free(&missing->samples);
    sw_profile_free(&missing->crashes);
    SW_VEC_FREE(&missing->modules);
}
