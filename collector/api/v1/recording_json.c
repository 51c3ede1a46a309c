#include "api/v1/recording_json.h"

#include "api/v1/query_json.h"
#include "base/clock.h"
#include "formats/export/row_writer.h"
#include "query/scan/grouping.h"

static void put_string(const sw_symbols *symbols, const char *name, sw_id string, sw_json_writer *json)
{
    if (string)
        sw_json_put_string(json, name, sw_symbols_string(symbols, string));
}

static void put_number(const char *name, uint32_t number, sw_json_writer *json)
{
    if (number)
        sw_json_put_integer(json, name, number);
}

static void put_flag(const char *name, bool flag, sw_json_writer *json)
{
    if (flag)
        sw_json_put_bool(json, name, true);
}

static void open_numbered(size_t number, sw_json_writer *json)
{
    sw_json_open_object(json, NULL);
    sw_json_put_integer(json, "number", number);
}

static void write_table(const sw_recording *recording, sw_table_id id, sw_json_writer *json)
{
    bool is_referred_to = id == SW_TABLE_TRACKS || id == SW_TABLE_WAITS || id == SW_TABLE_CRASHES;
    /* A track's own track is its parent. */
    uint32_t columns = id == SW_TABLE_TRACKS ? ~SW_BIT(SW_TRACK) : SW_ALL_BITS;
    sw_json_open_array(json, sw_table_member(id));
    for (size_t row = 0; row < recording->tables[id].rows && !json->out->failed; row++) {
        if (is_referred_to)
            open_numbered(row + 1, json);
        else
            sw_json_open_object(json, NULL);
        if (id == SW_TABLE_TRACKS)
            put_number("parent", sw_table_ref(&recording->tables[id], SW_TRACK, row), json);
        sw_row_write(recording, id, row, columns, SW_LISTS_AS_ARRAYS, json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_stacks(const sw_symbols *symbols, sw_json_writer *json)
{
    sw_json_open_array(json, "stacks");
    for (size_t id = 1; id < symbols->stacks.count; id++) {
        open_numbered(id, json);
        put_number("parent", symbols->stacks.items[id].parent, json);
        put_number("code_frame", symbols->stacks.items[id].code_frame, json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_code_frames(const sw_symbols *symbols, sw_json_writer *json)
{
    static const char *const trusts[8] = {NULL, "context", "unwind_table", "frame_pointer", "scan"};
    sw_buffer scratch = {0};
    sw_json_open_array(json, "code_frames");
    for (sw_id id = 1; id < symbols->code_frames.count; id++) {
        const sw_code_frame *frame = &symbols->code_frames.items[id];
        const sw_function *function = &symbols->functions.items[frame->function];
        open_numbered(id, json);
        sw_json_put_string(json, "name", sw_code_frame_name(symbols, id, &scratch));
        put_string(symbols, "function", function->name, json);
        put_string(symbols, "system_name", function->system_name, json);
        put_string(symbols, "file", function->file, json);
        put_number("start_line", function->start_line, json);
        put_number("start_column", function->start_column, json);
        put_number("line", frame->line, json);
        put_number("column", frame->column, json);
        put_number("module", frame->module, json);
        if (frame->offset)
            sw_address_write(frame->offset, "offset", json);
        put_string(symbols, "category", frame->category, json);
        put_flag("local_name", function->flags & SW_FUNCTION_LOCAL_NAME, json);
        put_flag("script", function->flags & SW_FUNCTION_SCRIPT, json);
        put_flag("inlined", frame->flags & SW_CODE_FRAME_INLINED, json);
        put_flag("cut", frame->flags & SW_CODE_FRAME_CUT, json);
        const char *trust = trusts[sw_trust_of(frame->flags)];
        if (trust)
            sw_json_put_text(json, "trust", trust);
        sw_json_close_object(json);
        json->out->failed |= scratch.failed;
    }
    sw_json_close_array(json);
    sw_buffer_free(&scratch);
}

static void write_modules(const sw_symbols *symbols, sw_json_writer *json)
{
    sw_json_open_array(json, "modules");
    for (size_t id = 1; id < symbols->modules.count; id++) {
        open_numbered(id, json);
        put_string(symbols, "name", symbols->modules.items[id].name, json);
        put_string(symbols, "build_id", symbols->modules.items[id].build_id, json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

void sw_recording_header_write(const sw_recording_header *header, const sw_layout *layout, const sw_sum *totals,
                               sw_json_writer *json)
{
    sw_layout own;
    json->out->failed |= !sw_layout_unpack(sw_buffer_slice(&header->layout), &own);
    layout = layout ? layout : &own;
    char id[SW_IDENTITY_TEXT_SIZE];
    char time[SW_TIME_TEXT_SIZE];
    sw_json_put_text(json, "id", sw_identity_format(header->id, id));
    sw_json_put_string(json, SW_SERVICE_LABEL,
                       sw_labels_find(sw_buffer_slice(&header->labels), sw_text(SW_SERVICE_LABEL)));
    sw_labels_write(sw_buffer_slice(&header->labels), "labels", json);
    sw_json_put_string(json, "format", own.format);
    if (header->file_name.size)
        sw_json_put_string(json, "file_name", sw_buffer_slice(&header->file_name));
    else
        sw_json_put_null(json, "file_name");
    if (own.profile.size)
        sw_json_put_string(json, "profile", own.profile);
    sw_json_put_text(json, "start", sw_time_format(header->start_ns, time));
    sw_json_put_integer(json, "duration_ns", header->duration_ns);
    sw_json_put_text(json, "arrival", sw_time_format(header->arrival_ms * SW_MILLISECOND, time));
    sw_json_put_integer(json, "uploads", header->upload_count);

    sw_json_open_array(json, "types");
    for (size_t type = 0; type < layout->type_count; type++) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "name", layout->types[type].name);
        sw_json_put_string(json, "unit", layout->types[type].unit);
        sw_json_put_text(json, "kind", layout->types[type].kind == SW_KIND_LEVEL ? "level" : "amount");
        if (totals)
            sw_json_put_integer(json, "total", totals[type]);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    if (header->period) {
        sw_json_open_object(json, "period");
        sw_json_put_string(json, "type", own.period_type);
        sw_json_put_string(json, "unit", own.period_unit);
        sw_json_put_integer(json, "value", header->period);
        sw_json_close_object(json);
    }
    sw_json_open_array(json, "tables");
    for (sw_table_id table = 0; table < SW_TABLES; table++) {
        if (header->tables & SW_BIT(table))
            sw_json_put_text(json, NULL, sw_table_member(table));
    }
    sw_json_close_array(json);

    sw_json_open_object(json, "losses");
    sw_json_put_integer(json, "dropped_samples", header->losses.dropped_samples);
    sw_json_put_integer(json, "dropped_spans", header->losses.dropped_spans);
    sw_json_put_integer(json, "dropped_other", header->losses.dropped_other);
    sw_json_put_integer(json, "paused_ns", header->losses.paused_ns);
    sw_json_put_integer(json, "overhead_ns", header->losses.overhead_ns);
    sw_json_put_integer(json, "repairs", header->losses.repairs);
    sw_json_put_integer(json, "skipped_records", header->losses.skipped_records);
    sw_json_put_integer(json, "left_out_uploads", header->losses.left_out_uploads);
    sw_json_put_integer(json, "baseline_uploads", header->losses.baseline_uploads);
    sw_json_close_object(json);
}

static void write_neighbour(const char *name, sw_neighbour neighbour, sw_json_writer *json)
{
    char id[SW_IDENTITY_TEXT_SIZE];
    if (sw_identity_is_set(neighbour.id))
        sw_json_put_text(json, name, sw_identity_format(neighbour.id, id));
}

void sw_recording_write(const sw_loaded_recording *loaded, sw_json_writer *json)
{
    const sw_recording *recording = loaded->recording;
    const sw_symbols *symbols = &recording->interner.symbols;
    sw_recording_header_write(&loaded->header, &recording->layout, loaded->totals, json);
    sw_attributes_write(symbols, recording->attributes, SW_LISTS_AS_ARRAYS, "attributes", json);
    sw_json_open_array(json, "sources");
    for (size_t i = 0; i < loaded->sources.keys.count; i++)
        sw_json_put_string(json, NULL, loaded->sources.keys.items[i]);
    sw_json_close_array(json);
    write_neighbour("previous", loaded->neighbours.previous, json);
    write_neighbour("next", loaded->neighbours.next, json);
    sw_json_open_object(json, "counts");
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        sw_json_put_integer(json, sw_table_member(id), loaded->row_counts[id]);
    sw_json_close_object(json);
    write_table(recording, SW_TABLE_TRACKS, json);

    sw_json_open_object(json, "timeline");
    for (sw_table_id id = SW_TABLE_SAMPLES; id < SW_TABLES; id++) {
        if (loaded->tables & SW_BIT(id))
            write_table(recording, id, json);
    }
    write_stacks(symbols, json);
    write_code_frames(symbols, json);
    write_modules(symbols, json);
    sw_json_close_object(json);
}
