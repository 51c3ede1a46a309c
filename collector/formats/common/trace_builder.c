#include "formats/common/trace_builder.h"

#include "base/sum.h"

/* The year 2000, or 30 years of uptime. */
#define EPOCH_CLOCK_FROM (946684800 * SW_SECOND)

sw_json sw_trace_open(sw_trace *trace, sw_slice input, unsigned json_flags, sw_recording *recording, sw_error *error)
{
    *trace = (sw_trace){.recording = recording};
    return sw_json_open(&trace->document, input, json_flags, error);
}

sw_status sw_trace_close(sw_trace *trace)
{
    sw_key_set_free(&trace->track_keys);
    SW_VEC_FREE(&trace->tracks);
    sw_buffer_free(&trace->key);
    sw_status status = sw_json_close(&trace->document);
    /* What went wrong after memory ran out may be only a consequence. */
    return sw_recording_failed(trace->recording) ? SW_FAIL_MEMORY(trace->document.error) : status;
}

sw_slice sw_trace_id_text(sw_json id)
{
    sw_json_kind kind = sw_json_kind_of(id);
    if (kind == SW_JSON_NUMBER)
        return sw_json_raw(id);
    return kind == SW_JSON_STRING ? sw_json_text(id) : sw_text("");
}

static int64_t id_number(sw_json id)
{
    sw_slice text = sw_trace_id_text(id);
    const uint8_t *point = memchr(text.data, '.', text.size);
    if (point)
        text.size = (size_t)(point - text.data);
    int64_t number = 0;
    return sw_json_parse_decimal(text, 0, &number, NULL) ? number : SW_ABSENT;
}

static sw_id add_track(sw_trace *trace, int kind, sw_id parent, sw_id name, sw_json id)
{
    sw_row row = sw_row_blank(SW_TABLE_TRACKS);
    row.cells[SW_TRACK_KIND] = kind;
    row.cells[SW_TRACK] = parent;
    row.cells[SW_TRACK_PROCESS_ID] = sw_trace_get(trace, SW_TABLE_TRACKS, parent, SW_TRACK_PROCESS_ID);
    int64_t number = id_number(id);
    row.cells[kind == SW_TRACK_IS_PROCESS ? SW_TRACK_PROCESS_ID : SW_TRACK_THREAD_ID] = number;
    row.cells[SW_NAME] =
        name || number != SW_ABSENT ? name : sw_recording_string(trace->recording, sw_trace_id_text(id));
    return sw_recording_add(trace->recording, &row);
}

sw_id sw_trace_add_process(sw_trace *trace, sw_id name, sw_json id)
{
    return add_track(trace, SW_TRACK_IS_PROCESS, 0, name, id);
}

sw_id sw_trace_add_thread(sw_trace *trace, sw_id process, sw_id name, sw_json id, bool main)
{
    sw_id thread = add_track(trace, SW_TRACK_IS_THREAD, process, name, id);
    sw_trace_set(trace, SW_TABLE_TRACKS, thread, SW_TRACK_FLAGS, main ? SW_TRACK_MAIN : 0);
    return thread;
}

static sw_id find_track(sw_trace *trace, int kind, sw_id parent, sw_id name, sw_json id)
{
    const sw_id parts[] = {(sw_id)kind, parent, name};
    sw_buffer_clear(&trace->key);
    sw_buffer_put(&trace->key, sw_slice_of(parts, sizeof parts));
    sw_buffer_put(&trace->key, sw_trace_id_text(id));
    size_t number = trace->key.failed ? SW_NO_KEY : sw_key_set_add(&trace->track_keys, sw_buffer_slice(&trace->key));
    if (!sw_trace_allocated(trace, number != SW_NO_KEY && SW_VEC_EXTEND(&trace->tracks, number + 1)))
        return 0;
    if (!trace->tracks.items[number])
        trace->tracks.items[number] = add_track(trace, kind, parent, name, id);
    return trace->tracks.items[number];
}

sw_id sw_trace_process(sw_trace *trace, sw_json id)
{
    return find_track(trace, SW_TRACK_IS_PROCESS, 0, 0, id);
}

sw_id sw_trace_thread(sw_trace *trace, sw_id process, sw_json id)
{
    return find_track(trace, SW_TRACK_IS_THREAD, process, 0, id);
}

sw_id sw_trace_lane(sw_trace *trace, sw_id parent, sw_id name)
{
    return find_track(trace, SW_TRACK_IS_LANE, parent, name, (sw_json){0});
}

sw_id sw_trace_asynchronous_lane(sw_trace *trace, sw_id parent, sw_id name)
{
    sw_id lane = sw_trace_lane(trace, parent, name);
    if (!sw_trace_get(trace, SW_TABLE_TRACKS, lane, SW_ATTRIBUTES))
        sw_trace_set(trace, SW_TABLE_TRACKS, lane, SW_ATTRIBUTES,
                     sw_recording_flag_attribute(trace->recording, 0, sw_trace_word(trace, "asynchronous"), true));
    return lane;
}

int64_t sw_trace_get(const sw_trace *trace, sw_table_id table, sw_id row, size_t column)
{
    const int64_t *cells = trace->recording->tables[table].columns[column];
    return row && cells ? cells[row - 1] : sw_column_blank(sw_column_describe(table, column));
}

void sw_trace_set(sw_trace *trace, sw_table_id table, sw_id row, size_t column, int64_t value)
{
    if (row)
        sw_trace_allocated(trace, sw_table_set(&trace->recording->tables[table], table, column, row - 1, value));
}

size_t sw_trace_sample_column(sw_trace *trace, const char *name, const char *unit)
{
    int type = sw_layout_find(&trace->recording->layout, sw_text(name));
    size_t column = SW_SAMPLE_VALUES + (size_t)SW_MAX(type, 0);
    sw_sample_type wanted = {.name = sw_text(name), .unit = sw_text(unit), .kind = SW_KIND_BY_NAME};
    sw_error error;
    /* These readers know few types, so only running out of memory can have used them all up. */
    if (type < 0 && sw_recording_add_type(trace->recording, wanted, &column, &error) != SW_OK)
        sw_recording_fail(trace->recording);
    return column;
}

uint32_t sw_trace_position(sw_json number, int first)
{
    int64_t position = sw_json_integer(number, -1);
    return position >= first && position < INT32_MAX ? (uint32_t)(position - first + 1) : 0;
}

sw_id sw_trace_script_function(sw_trace *trace, sw_function function)
{
    function.flags = SW_FUNCTION_SCRIPT | SW_FUNCTION_LOCAL_NAME;
    if (!function.name)
        function.name = sw_trace_word(trace, "(anonymous)");
    return sw_intern_function(&trace->recording->interner, function);
}

sw_id sw_trace_label(sw_trace *trace, sw_id name)
{
    sw_interner *interner = &trace->recording->interner;
    return sw_intern_code_frame(interner,
                                (sw_code_frame){.function = sw_intern_function(interner, (sw_function){.name = name})});
}

sw_id sw_trace_add_gauge(sw_trace *trace, sw_id track, sw_id name, int64_t time_ns, double level)
{
    sw_row row = sw_row_blank(SW_TABLE_POINTS);
    row.cells[SW_TIME] = time_ns;
    row.cells[SW_TRACK] = track;
    row.cells[SW_NAME] = name;
    row.cells[SW_POINT_KIND] = SW_POINT_IS_GAUGE;
    row.cells[SW_POINT_LEVEL] = sw_real_to_cell(level);
    return sw_recording_add(trace->recording, &row);
}

int64_t sw_trace_time_add(int64_t a_ns, int64_t b_ns)
{
    if (a_ns == SW_ABSENT || b_ns == SW_ABSENT)
        return SW_ABSENT;
    sw_sum sum = (sw_sum)a_ns + b_ns;
    return (int64_t)SW_MAX(SW_MIN(sum, SW_START_MAX - 1), 1 - SW_START_MAX);
}

int64_t sw_trace_earlier(int64_t a_ns, int64_t b_ns)
{
    return a_ns == SW_ABSENT || b_ns == SW_ABSENT ? SW_MAX(a_ns, b_ns) : SW_MIN(a_ns, b_ns);
}

static int64_t earliest_time(const sw_recording *recording)
{
    int64_t earliest_ns = SW_ABSENT;
    for (const sw_table *table = recording->tables; table < recording->tables + SW_TABLES; table++) {
        for (size_t row = 0; table->columns[SW_TIME] && row < table->rows; row++)
            earliest_ns = sw_trace_earlier(earliest_ns, table->columns[SW_TIME][row]);
    }
    return sw_or_zero(earliest_ns);
}

int64_t sw_trace_set_origin(sw_trace *trace, int64_t origin_ns)
{
    sw_recording *recording = trace->recording;
    if (origin_ns == SW_ABSENT)
        origin_ns = earliest_time(recording);
    for (const sw_table *table = recording->tables; table < recording->tables + SW_TABLES; table++) {
        int64_t *times = table->columns[SW_TIME];
        for (size_t row = 0; times && row < table->rows; row++)
            times[row] = sw_trace_time_add(times[row], -origin_ns);
    }
    return origin_ns;
}

void sw_trace_keep_clock(sw_trace *trace, int64_t origin_ns)
{
    sw_recording *recording = trace->recording;
    if (origin_ns >= EPOCH_CLOCK_FROM)
        recording->start_ns = origin_ns;
    else
        recording->attributes = sw_recording_integer_attribute(recording, recording->attributes,
                                                               sw_trace_word(trace, "clock_start_ns"), origin_ns);
}

sw_json sw_trace_unwrap(sw_json root)
{
    sw_json result = sw_json_get(root, "result");
    sw_json holder = sw_json_is_set(result) ? result : root;
    sw_json profile = sw_json_get(holder, "profile");
    return sw_json_is_set(profile) ? profile : holder;
}
