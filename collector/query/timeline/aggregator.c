#include "query/timeline/aggregator.h"

#include "symbols/naming.h"

static bool find_asynchronous_lanes(sw_row_source *source)
{
    const sw_table *tracks = source->tables[SW_TABLE_TRACKS];
    for (size_t row = 0; row < tracks->rows; row++) {
        const sw_attribute *flag =
            sw_attribute_find(source->symbols, sw_table_ref(tracks, SW_ATTRIBUTES, row), sw_text("asynchronous"));
        if (!flag || flag->kind != SW_ATTRIBUTE_FLAG || !flag->value)
            continue;
        if (!SW_VEC_EXTEND(&source->asynchronous_lanes, row + 2))
            return false;
        source->asynchronous_lanes.items[row + 1] = true;
    }
    return true;
}

sw_status sw_row_source_visit(sw_row_source *source, const sw_aggregator *aggregator, sw_visit *visit,
                              uint32_t more_columns, sw_rows *rows, sw_error *error)
{
    *rows = (sw_rows){0};
    if (visit->upload->tables & SW_BIT(aggregator->table))
        SW_TRY(sw_visit_select(visit, aggregator->table, aggregator->columns | more_columns, rows, error));
    if (rows->count == 0)
        return SW_OK;
    if (source->segment_serial != visit->segment_serial) {
        SW_TRY(sw_visit_strings(visit, &source->symbols, error));
        source->string_names.count = 0;
        source->code_frame_names.count = 0;
        if (sw_key_set_add(&source->names, sw_text("")) != 0 ||
            !SW_VEC_EXTEND(&source->string_names, source->symbols->strings.count))
            return SW_FAIL_MEMORY(error);
        source->segment_serial = visit->segment_serial;
    }
    if (sw_stack_columns(aggregator->table, aggregator->columns | more_columns))
        SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_ALL, &source->symbols, error));

    static const sw_table empty;
    source->upload = visit->upload;
    source->series = visit->labels;
    source->track_origins.count = 0;
    source->asynchronous_lanes.count = 0;
    const sw_table **tables = source->tables;
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        tables[id] = id == aggregator->table ? rows->table : &empty;
        if (aggregator->other_tables & SW_BIT(id))
            SW_TRY(sw_visit_read(visit, id, SW_ALL_BITS, &tables[id], error));
    }
    if (aggregator->table == SW_TABLE_SPANS && rows->table->columns[SW_SPAN_LANE] && !find_asynchronous_lanes(source))
        return SW_FAIL_MEMORY(error);
    if (aggregator->table == SW_TABLE_WAITS &&
        !sw_wait_graph_build(&source->waits, rows->table, tables[SW_TABLE_WAIT_EDGES], tables[SW_TABLE_HOLDER_STATES]))
        return SW_FAIL_MEMORY(error);
    return SW_OK;
}

uint32_t sw_row_source_intern(sw_row_source *source, sw_slice name)
{
    size_t number = sw_key_set_add(&source->names, name);
    source->failed |= number == SW_NO_KEY;
    return number == SW_NO_KEY ? 0 : (uint32_t)number;
}

uint32_t sw_row_source_code_frame(sw_row_source *source, sw_id code_frame)
{
    if (!SW_VEC_EXTEND(&source->code_frame_names, source->symbols->code_frames.count)) {
        source->failed = true;
        return 0;
    }
    uint32_t *known = &source->code_frame_names.items[code_frame];
    if (!*known) {
        *known = sw_row_source_intern(source, sw_code_frame_name(source->symbols, code_frame, &source->scratch));
        source->failed |= source->scratch.failed;
    }
    return *known;
}

void sw_row_source_free(sw_row_source *source)
{
    sw_key_set_free(&source->names);
    SW_VEC_FREE(&source->string_names);
    SW_VEC_FREE(&source->code_frame_names);
    SW_VEC_FREE(&source->track_origins);
    SW_VEC_FREE(&source->asynchronous_lanes);
    sw_wait_graph_free(&source->waits);
    sw_buffer_free(&source->scratch);
    *source = (sw_row_source){0};
}
