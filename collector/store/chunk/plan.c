#include "store/chunk/plan.h"

#include "model/importer.h"
#include "store/chunk/table_codec.h"

#define UNSEEN UINT32_MAX

sw_status sw_chunk_sources_visit(const sw_chunk_sources *sources, sw_source_visitor *visit, void *context,
                                 sw_error *error)
{
    sw_segment *segment = sources->segments[sources->current];
    const sw_directory *directory = NULL;
    SW_TRY(sw_segment_directory(segment, &directory, error));
    for (size_t index = 0; index < directory->block_count; index++) {
        if (sources->cancelled && sources->cancelled(sources->context))
            return SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping");
        const sw_block *block = NULL;
        SW_TRY(sw_segment_open_block(segment, index, &block, error));
        for (size_t position = 0; position < block->count; position++) {
            if (!sources->drop_deleted || !sw_segment_is_deleted(segment, block->uploads[position].number))
                SW_TRY(visit(context, segment, block, position, error));
        }
    }
    return SW_OK;
}

/* One segment's part of the plan. */
typedef struct {
    sw_chunk_plan *plan;
    sw_segment_map *map;
    const sw_directory *directory;
    sw_importer importer;
    uint64_t *uses[SW_SYMBOL_KINDS]; /* by the segment's ids */
} survey;

static bool map_layout(survey *state, size_t position)
{
    sw_chunk_plan *plan = state->plan;
    sw_buffer packed = {0};
    sw_layout_pack(&state->directory->layouts[position], &packed);
    size_t number = packed.failed || !SW_VEC_RESERVE(&plan->layouts, 1)
                        ? SW_NO_KEY
                        : sw_key_set_add(&plan->packed_layouts, sw_buffer_slice(&packed));
    sw_buffer_free(&packed);
    if (number == plan->layouts.count)
        sw_layout_unpack(plan->packed_layouts.keys.items[number], &plan->layouts.items[plan->layouts.count++]);
    state->map->layouts.items[position] = (sw_id)number;
    return number != SW_NO_KEY;
}

static bool survey_header(survey *state, const sw_upload *upload)
{
    sw_id *series = &state->map->series.items[upload->series];
    if (*series == UNSEEN)
        *series = (sw_id)sw_key_set_add(&state->plan->series, state->directory->series[upload->series]);
    sw_import(&state->importer, SW_SYMBOL_ATTRIBUTE, (sw_id)upload->attributes);
    const sw_id *layout = &state->map->layouts.items[upload->layout];
    return *series != UNSEEN && (*layout != UNSEEN || map_layout(state, (size_t)upload->layout)) &&
           SW_VEC_PUSH(&state->plan->uploads,
                       (sw_planned_upload){.start_ns = upload->start_ns, .series = *series, .layout = *layout});
}

static sw_status survey_upload(void *context, sw_segment *segment, const sw_block *block, size_t position,
                               sw_error *error)
{
    survey *state = context;
    const sw_upload *upload = &block->uploads[position];
    if (!survey_header(state, upload))
        return SW_FAIL_MEMORY(error);
    for (uint32_t tables = (uint32_t)upload->tables; tables;) {
        sw_table_id id = (sw_table_id)sw_take_bit(&tables);
        const sw_table *table = NULL;
        SW_TRY(sw_segment_read(segment, position, id, state->plan->symbol_columns[id], &table, error));
        if (id == SW_TABLE_SAMPLES) {
            state->plan->uploads.items[state->plan->uploads.count - 1].sample_rows = table->rows;
            state->plan->sample_rows += table->rows;
        }
        for (uint32_t columns = state->plan->symbol_columns[id]; columns;) {
            size_t column = sw_take_bit(&columns);
            const int64_t *cells = table->columns[column];
            uint64_t *uses = state->uses[sw_column_describe(id, column)->target];
            for (size_t row = 0; cells && row < table->rows; row++)
                uses[cells[row]]++;
        }
        sw_segment_drop_large_rows(segment, id);
    }
    return SW_OK;
}

/* Until the symbols are ordered, the map's handles hold the merged ids. */
static bool import_used(survey *state, sw_symbol_kind kind)
{
    sw_chunk_plan *plan = state->plan;
    size_t count = sw_symbols_count(state->importer.source, kind);
    if (!SW_VEC_EXTEND(&state->map->handles[kind], count))
        return false;
    for (sw_id id = 1; id < count; id++) {
        if (state->uses[kind][id] == 0)
            continue;
        sw_id merged = state->map->handles[kind].items[id] = sw_import(&state->importer, kind, id);
        if (!SW_VEC_EXTEND(&plan->uses[kind], (size_t)merged + 1))
            return false;
        plan->uses[kind].items[merged] += state->uses[kind][id];
    }
    return true;
}

static bool start_survey(survey *state, const sw_symbols *symbols)
{
    sw_segment_map *map = state->map;
    if (!sw_importer_init(&state->importer, symbols, &state->plan->merged) ||
        !SW_VEC_EXTEND(&map->series, state->directory->series_count + 1) ||
        !SW_VEC_EXTEND(&map->layouts, state->directory->layout_count + 1) ||
        !SW_VEC_EXTEND(&map->attribute_ids, symbols->attributes.count))
        return false;
    memset(map->series.items, 0xFF, map->series.count * sizeof(sw_id));
    memset(map->layouts.items, 0xFF, map->layouts.count * sizeof(sw_id));
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        state->uses[kind] = sw_alloc(sw_symbols_count(symbols, kind), sizeof(uint64_t));
        if (!state->uses[kind])
            return false;
    }
    return true;
}

static sw_status run_survey(survey *state, const sw_chunk_sources *sources, sw_error *error)
{
    sw_segment *segment = sources->segments[sources->current];
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_segment_directory(segment, &state->directory, error));
    SW_TRY(sw_segment_symbols(segment, SW_SYMBOLS_ALL, &symbols, error));
    if (!start_survey(state, symbols))
        return SW_FAIL_MEMORY(error);
    SW_TRY(sw_chunk_sources_visit(sources, survey_upload, state, error));
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        if (!import_used(state, kind))
            return SW_FAIL_MEMORY(error);
    }
    /* Attributes keep their merged ids when they are ordered. */
    memcpy(state->map->attribute_ids.items, state->importer.known[SW_SYMBOL_ATTRIBUTE],
           symbols->attributes.count * sizeof(sw_id));
    return state->plan->merged.failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status survey_segment(const sw_chunk_sources *sources, sw_chunk_plan *plan, sw_error *error)
{
    survey state = {.plan = plan, .map = &plan->maps.items[sources->current]};
    sw_status status = run_survey(&state, sources, error);
    sw_importer_free(&state.importer);
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        sw_free(state.uses[kind]);
    sw_segment_unload(sources->segments[sources->current]);
    return status;
}

static bool find_key_bits(sw_chunk_plan *plan, const sw_handles *lists)
{
    const sw_symbols *symbols = &plan->ordered.symbols;
    if (!SW_VEC_EXTEND(&plan->key_bits, lists->count))
        return false;
    for (size_t handle = 0; handle < lists->count; handle++) {
        for (sw_id link = lists->items[handle]; link; link = symbols->attributes.items[link].previous) {
            sw_slice key = sw_symbols_string(symbols, symbols->attributes.items[link].key);
            plan->key_bits.items[handle] |= sw_sample_key_bit(sw_key_set_find(&plan->attribute_keys, key));
        }
    }
    return true;
}

static bool map_handles(sw_chunk_plan *plan, sw_symbol_kind kind)
{
    const sw_ordered_symbols *ordered = &plan->ordered;
    size_t count = sw_symbols_count(&ordered->symbols, kind);
    sw_handles handles = {0};
    sw_id *handle_of = sw_alloc(count, sizeof *handle_of);
    bool fits = handle_of && sw_handles_assign(ordered->popularity[kind], count, &handles);
    for (sw_id handle = 0; fits && handle < handles.count; handle++)
        handle_of[handles.items[handle]] = handle;
    for (size_t i = 0; fits && i < plan->maps.count; i++) {
        sw_segment_map *map = &plan->maps.items[i];
        for (size_t id = 0; id < map->handles[kind].count; id++)
            map->handles[kind].items[id] = handle_of[ordered->new_ids[kind][map->handles[kind].items[id]]];
    }
    if (kind == SW_SYMBOL_STACK)
        plan->stack_handle_count = handles.count;
    if (kind == SW_SYMBOL_ATTRIBUTE)
        fits = fits && find_key_bits(plan, &handles);
    sw_free(handle_of);
    SW_VEC_FREE(&handles);
    return fits;
}

static void classify_stacks(sw_chunk_plan *plan)
{
    for (size_t id = 1; id < plan->uses[SW_SYMBOL_STACK].count; id++) {
        uint64_t uses = plan->uses[SW_SYMBOL_STACK].items[id];
        sw_stack_class *alike = &plan->stacks_by_popularity[63 - __builtin_clzll(uses | 1)];
        alike->count += uses > 0;
        alike->uses += uses;
    }
}

static bool order_symbols(sw_chunk_plan *plan)
{
    const sw_symbols *merged = &plan->merged.symbols;
    sw_interner_drop_indexes(&plan->merged);
    bool fits = sw_symbols_order(merged, plan->uses, &plan->ordered);
    for (size_t id = 1; fits && id < merged->attributes.count; id++) {
        sw_slice key = sw_symbols_string(merged, merged->attributes.items[id].key);
        fits = sw_key_set_add(&plan->attribute_keys, key) != SW_NO_KEY;
    }
    for (sw_symbol_kind kind = 0; fits && kind < SW_SYMBOL_KINDS; kind++)
        fits = map_handles(plan, kind);
    return fits;
}

sw_status sw_chunk_plan_make(sw_chunk_sources *sources, sw_chunk_plan *plan, sw_error *error)
{
    if (!sw_interner_init(&plan->merged) || !SW_VEC_EXTEND(&plan->maps, sources->segment_count))
        return SW_FAIL_MEMORY(error);
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        for (size_t column = 0; column < SW_COLUMNS_MAX; column++)
            plan->symbol_columns[id] |= sw_column_describe(id, column)->kind == SW_COLUMN_SYMBOL ? SW_BIT(column) : 0;
    }
    for (sources->current = 0; sources->current < sources->segment_count; sources->current++)
        SW_TRY(survey_segment(sources, plan, error));
    classify_stacks(plan);
    return order_symbols(plan) ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_chunk_plan_drop_symbols(sw_chunk_plan *plan)
{
    sw_interner_free(&plan->merged);
    sw_ordered_symbols_free(&plan->ordered);
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        SW_VEC_FREE(&plan->uses[kind]);
}

void sw_chunk_plan_free(sw_chunk_plan *plan)
{
    sw_chunk_plan_drop_symbols(plan);
    for (size_t i = 0; i < plan->maps.count; i++) {
        sw_segment_map *map = &plan->maps.items[i];
        SW_VEC_FREE(&map->series);
        SW_VEC_FREE(&map->layouts);
        SW_VEC_FREE(&map->attribute_ids);
        for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
            SW_VEC_FREE(&map->handles[kind]);
    }
    SW_VEC_FREE(&plan->maps);
    SW_VEC_FREE(&plan->layouts);
    SW_VEC_FREE(&plan->uploads);
    sw_key_set_free(&plan->series);
    sw_key_set_free(&plan->packed_layouts);
    sw_key_set_free(&plan->attribute_keys);
    SW_VEC_FREE(&plan->key_bits);
}
