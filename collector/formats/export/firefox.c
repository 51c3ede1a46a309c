#include "formats/export/firefox.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "formats/export/row_writer.h"

#define PROCESSED_VERSION 60
#define GECKO_VERSION 32
#define RESOURCE_IS_LIBRARY 1
#define VALUE_MARKER "value"

enum {
    PHASE_INSTANT,
    PHASE_INTERVAL
};

enum {
    CATEGORY_OTHER,
    CATEGORY_NATIVE,
    CATEGORY_SCRIPT,
    CATEGORY_FIRST_TABLE
};

static const struct {
    sw_table_id table;
    const char *color;
} marker_tables[] = {{SW_TABLE_SPANS, "blue"},      {SW_TABLE_RENDER_FRAMES, "green"}, {SW_TABLE_PAUSES, "orange"},
                     {SW_TABLE_WAITS, "red"},       {SW_TABLE_POINTS, "purple"},       {SW_TABLE_CRASHES, "red"},
                     {SW_TABLE_BLIND_SPOTS, "grey"}};

typedef struct {
    sw_json_writer json;
    sw_export_view *view;
    sw_key_set strings;
    sw_key_set files;
    double interval_ms;
} writer;

/* Writes one column of a table: the statement gives the cell of row `i`. */
#define COLUMN(out, name, count, statement)       \
    do {                                          \
        sw_json_open_array(&(out)->json, (name)); \
        for (size_t i = 0; i < (count); i++)      \
            (statement);                          \
        sw_json_close_array(&(out)->json);        \
    } while (0)

static void put(writer *out, sw_sum number)
{
    sw_json_put_integer(&out->json, NULL, number);
}

static void put_null_unless(writer *out, bool known, int64_t number)
{
    if (known)
        put(out, number);
    else
        sw_json_put_null(&out->json, NULL);
}

static int64_t number_in(writer *out, sw_key_set *set, sw_slice text)
{
    size_t number = sw_key_set_add(set, text);
    out->json.out->failed |= number == SW_NO_KEY;
    return (int64_t)number;
}

static void put_string(writer *out, sw_slice text)
{
    put(out, number_in(out, &out->strings, text));
}

static double milliseconds(int64_t time_ns)
{
    return (double)((long double)time_ns / SW_MILLISECOND);
}

static void open_table(writer *out, const char *name, size_t length)
{
    sw_json_open_object(&out->json, name);
    sw_json_put_integer(&out->json, "length", length);
}

static void write_constant_column(writer *out, const char *name, size_t count, bool known, int64_t number)
{
    COLUMN(out, name, count, put_null_unless(out, known, number));
}

static void write_empty_list(writer *out, const char *name)
{
    write_constant_column(out, name, 0, false, 0);
}

/* The header. */

static void write_category(writer *out, const char *name, const char *color)
{
    sw_json_open_object(&out->json, NULL);
    sw_json_put_text(&out->json, "name", name);
    sw_json_put_text(&out->json, "color", color);
    COLUMN(out, "subcategories", 1, sw_json_put_text(&out->json, NULL, "Other"));
    sw_json_close_object(&out->json);
}

static void write_field(writer *out, const char *key, const char *format)
{
    sw_json_open_object(&out->json, NULL);
    sw_json_put_text(&out->json, "key", key);
    sw_json_put_text(&out->json, "label", key);
    sw_json_put_text(&out->json, "format", format);
    sw_json_close_object(&out->json);
}

static void open_marker_schema(writer *out, const char *name, bool in_overview)
{
    static const char *const places[] = {"marker-table", "marker-chart", "timeline-overview"};
    sw_json_open_object(&out->json, NULL);
    sw_json_put_text(&out->json, "name", name);
    sw_json_put_text(&out->json, "chartLabel", "{marker.name}");
    COLUMN(out, "display", in_overview ? 3U : 2U, sw_json_put_text(&out->json, NULL, places[i]));
    sw_json_open_array(&out->json, "fields");
}

static void write_table_schema(writer *out, sw_table_id id)
{
    static const char *const formats[] = {[SW_COLUMN_DURATION] = "nanoseconds",
                                          [SW_COLUMN_NUMBER] = "integer",
                                          [SW_COLUMN_REAL] = "decimal",
                                          [SW_COLUMN_CODE] = "string",
                                          [SW_COLUMN_SYMBOL] = "string"};
    open_marker_schema(out, sw_table_member(id), id == SW_TABLE_RENDER_FRAMES || id == SW_TABLE_PAUSES);
    uint32_t columns = sw_detail_columns(id);
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        const sw_column_info *info = sw_column_describe(id, column);
        if (!(columns & SW_BIT(column)))
            continue;
        bool is_address = id == SW_TABLE_CRASHES && column == SW_CRASH_ADDRESS;
        write_field(out, strcmp(info->name, "flags") == 0 ? sw_flag_name(id) : info->name,
                    is_address ? "string" : formats[info->kind]);
    }
    sw_json_close_array(&out->json);
    sw_json_close_object(&out->json);
}

static void write_value_schema(writer *out)
{
    open_marker_schema(out, VALUE_MARKER, false);
    write_field(out, "value", "decimal");
    sw_json_close_array(&out->json);
    sw_json_open_array(&out->json, "graphs");
    sw_json_open_object(&out->json, NULL);
    sw_json_put_text(&out->json, "key", "value");
    sw_json_put_text(&out->json, "type", "line");
    sw_json_close_object(&out->json);
    sw_json_close_array(&out->json);
    sw_json_close_object(&out->json);
}

static void write_meta(writer *out)
{
    sw_json_writer *json = &out->json;
    sw_json_open_object(json, "meta");
    sw_json_put_integer(json, "version", GECKO_VERSION);
    sw_json_put_integer(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    sw_json_put_string(json, "product", sw_view_track_name(out->view, 0));
    sw_json_put_text(json, "importedFrom", "Stackwell");
    sw_json_put_real(json, "startTime", milliseconds(out->view->origin_ns));
    sw_json_put_real(json, "interval", out->interval_ms);
    sw_json_put_integer(json, "processType", 0);
    sw_json_put_integer(json, "stackwalk", 1);
    /* Otherwise the profiler asks a symbol server for names, and replaces ours. */
    sw_json_put_bool(json, "symbolicated", true);
    sw_json_put_bool(json, "symbolicationNotSupported", true);
    sw_json_put_bool(json, "sourceCodeIsNotOnSearchfox", true);
    sw_json_open_array(json, "categories");
    write_category(out, "Other", "grey");
    write_category(out, "Native", "lightblue");
    write_category(out, "Script", "yellow");
    for (size_t i = 0; i < SW_COUNT(marker_tables); i++)
        write_category(out, sw_table_member(marker_tables[i].table), marker_tables[i].color);
    sw_json_close_array(json);
    sw_json_open_array(json, "markerSchema");
    for (size_t i = 0; i < SW_COUNT(marker_tables); i++)
        write_table_schema(out, marker_tables[i].table);
    write_value_schema(out);
    sw_json_close_array(json);
    sw_json_close_object(json);
}

/* Threads. */

static double sample_ms(const writer *out, const sw_view_thread *thread, size_t position, double *previous_ms)
{
    int64_t time_ns = thread->samples[position].time_ns;
    *previous_ms = time_ns == SW_ABSENT ? *previous_ms + out->interval_ms : milliseconds(time_ns);
    return *previous_ms;
}

static void write_samples(writer *out, const sw_view_thread *thread)
{
    const sw_view_sample *samples = thread->samples;
    bool counts_time = sw_view_counts_time(out->view);
    const char *otherwise = sw_slice_is(out->view->type.unit, "bytes") ? "bytes" : "samples";
    double previous_ms = -out->interval_ms;
    open_table(out, "samples", thread->count);
    sw_json_put_text(&out->json, "weightType", counts_time ? "tracing-ms" : otherwise);
    COLUMN(out, "stack", thread->count, put_null_unless(out, samples[i].stack, (int64_t)samples[i].stack - 1));
    COLUMN(out, "time", thread->count, sw_json_put_real(&out->json, NULL, sample_ms(out, thread, i, &previous_ms)));
    if (counts_time)
        COLUMN(out, "weight", thread->count, sw_json_put_real(&out->json, NULL, milliseconds(samples[i].value)));
    else
        COLUMN(out, "weight", thread->count, put(out, samples[i].value));
    sw_json_close_object(&out->json);
}

static void write_marker_data(writer *out, const sw_view_event *event)
{
    const sw_table *points = &out->view->recording->tables[SW_TABLE_POINTS];
    double value = NAN;
    if (sw_view_event_is_value(out->view, event)) {
        bool is_gauge = sw_table_ref(points, SW_POINT_KIND, event->row) == SW_POINT_IS_GAUGE;
        int64_t cell = sw_table_number(points, is_gauge ? SW_POINT_LEVEL : SW_POINT_AMOUNT, event->row);
        if (cell != SW_ABSENT)
            value = is_gauge ? sw_cell_to_real(cell) : (double)cell;
    }
    sw_json_open_object(&out->json, NULL);
    sw_json_put_text(&out->json, "type", isfinite(value) ? VALUE_MARKER : sw_table_member(event->table));
    if (isfinite(value))
        sw_json_put_real(&out->json, "value", value);
    else
        sw_row_write(out->view->recording, event->table, event->row, sw_detail_columns(event->table), SW_LISTS_AS_TEXT,
                     &out->json);
    sw_json_close_object(&out->json);
}

static int64_t category_of(sw_table_id table)
{
    size_t position = 0;
    while (position + 1 < SW_COUNT(marker_tables) && marker_tables[position].table != table)
        position++;
    return CATEGORY_FIRST_TABLE + (int64_t)position;
}

static void put_end_time(writer *out, const sw_view_event *event)
{
    if (event->duration_ns == SW_ABSENT)
        sw_json_put_null(&out->json, NULL);
    else
        sw_json_put_real(&out->json, NULL, milliseconds(event->time_ns + event->duration_ns));
}

static void write_markers(writer *out, size_t first, size_t count)
{
    const sw_view_event *events = count ? &out->view->events.items[first] : NULL;
    open_table(out, "markers", count);
    COLUMN(out, "name", count, put_string(out, sw_view_event_name(out->view, &events[i])));
    COLUMN(out, "startTime", count, sw_json_put_real(&out->json, NULL, milliseconds(events[i].time_ns)));
    COLUMN(out, "endTime", count, put_end_time(out, &events[i]));
    COLUMN(out, "phase", count, put(out, events[i].duration_ns == SW_ABSENT ? PHASE_INSTANT : PHASE_INTERVAL));
    COLUMN(out, "category", count, put(out, category_of(events[i].table)));
    COLUMN(out, "data", count, write_marker_data(out, &events[i]));
    sw_json_close_object(&out->json);
}

/* The profiler needs each thread's id to be unique, so a repeated or missing one gets the track's number. */
static void put_thread_id(writer *out, sw_id track, sw_key_set *taken)
{
    const sw_table *tracks = &out->view->recording->tables[SW_TABLE_TRACKS];
    int64_t id = track ? sw_table_number(tracks, SW_TRACK_THREAD_ID, track - 1) : SW_ABSENT;
    size_t known = taken->keys.count;
    char text[48];
    if (id != SW_ABSENT && (size_t)number_in(out, taken, sw_slice_of(&id, sizeof id)) == known)
        (void)snprintf(text, sizeof text, "%" PRId64, id);
    else
        (void)snprintf(text, sizeof text, "%" PRId64 ".%" PRIu32, sw_or_zero(id), track);
    sw_json_put_text(&out->json, "tid", text);
}

static void write_thread_header(writer *out, sw_id track, sw_key_set *taken)
{
    sw_json_writer *json = &out->json;
    const sw_table *tracks = &out->view->recording->tables[SW_TABLE_TRACKS];
    char process_id[SW_SUM_TEXT_SIZE];
    sw_json_put_string(json, "name", sw_view_track_name(out->view, track));
    sw_json_put_string(json, "processName", sw_view_process_name(out->view, track));
    sw_json_put_text(json, "processType", "default");
    sw_json_put_text(json, "pid", sw_sum_format(sw_or_zero(sw_view_process_id(out->view, track)), process_id));
    put_thread_id(out, track, taken);
    sw_json_put_bool(json, "isMainThread", track && (sw_table_ref(tracks, SW_TRACK_FLAGS, track - 1) & SW_TRACK_MAIN));
    sw_json_put_bool(json, "showMarkersInTimeline", true);
    sw_json_put_integer(json, "processStartupTime", 0);
    sw_json_put_null(json, "processShutdownTime");
    sw_json_put_integer(json, "registerTime", 0);
    sw_json_put_null(json, "unregisterTime");
    write_empty_list(out, "pausedRanges");
}

static void write_threads(writer *out)
{
    const sw_export_view *view = out->view;
    size_t track_count = view->recording->tables[SW_TABLE_TRACKS].rows + 1;
    sw_view_thread *by_track = sw_alloc(track_count, sizeof *by_track);
    out->json.out->failed |= !by_track;
    for (size_t i = 0; by_track && i < view->threads.count; i++)
        by_track[view->threads.items[i].track] = view->threads.items[i];

    sw_key_set thread_ids = {0};
    bool nothing = view->threads.count == 0 && view->events.count == 0;
    sw_json_open_array(&out->json, "threads");
    for (size_t track = 0, end = 0; by_track && track < track_count; track++) {
        size_t first = end;
        while (end < view->events.count && view->events.items[end].track == track)
            end++;
        if (first == end && by_track[track].count == 0 && !(nothing && track == 0))
            continue;
        sw_json_open_object(&out->json, NULL);
        write_thread_header(out, (sw_id)track, &thread_ids);
        write_samples(out, &by_track[track]);
        write_markers(out, first, end - first);
        sw_json_close_object(&out->json);
    }
    sw_json_close_array(&out->json);
    sw_key_set_free(&thread_ids);
    sw_free(by_track);
}

/* Shared tables. Their rows count from 0, so each is the model's id less 1. */

static void write_stacks(writer *out)
{
    const sw_stack *stacks = out->view->symbols->stacks.items + 1;
    size_t count = out->view->symbols->stacks.count - 1;
    open_table(out, "stackTable", count);
    COLUMN(out, "frame", count, put(out, stacks[i].code_frame - 1));
    COLUMN(out, "prefix", count, put_null_unless(out, stacks[i].parent, (int64_t)stacks[i].parent - 1));
    sw_json_close_object(&out->json);
}

static bool is_script(const writer *out, const sw_code_frame *frame)
{
    return out->view->symbols->functions.items[frame->function].flags & SW_FUNCTION_SCRIPT;
}

static void write_code_frames(writer *out)
{
    const sw_code_frame *frames = out->view->symbols->code_frames.items + 1;
    const uint32_t *functions = out->view->tree.code_frame_functions.items + 1;
    size_t count = out->view->symbols->code_frames.count - 1;
    open_table(out, "frameTable", count);
    COLUMN(out, "func", count, put(out, functions[i]));
    COLUMN(out, "address", count,
           put(out, frames[i].module && frames[i].offset <= INT32_MAX ? (int64_t)frames[i].offset : -1));
    COLUMN(out, "category", count, put(out, is_script(out, &frames[i]) ? CATEGORY_SCRIPT : CATEGORY_NATIVE));
    COLUMN(out, "line", count, put_null_unless(out, frames[i].line, frames[i].line));
    COLUMN(out, "column", count, put_null_unless(out, frames[i].column, frames[i].column));
    write_constant_column(out, "subcategory", count, true, 0);
    write_constant_column(out, "inlineDepth", count, true, 0);
    write_constant_column(out, "innerWindowID", count, true, 0);
    write_constant_column(out, "nativeSymbol", count, false, 0);
    sw_json_close_object(&out->json);
}

static const sw_code_frame *frame_of(const writer *out, size_t function)
{
    return &out->view->symbols->code_frames.items[out->view->tree.functions.items[function].code_frame];
}

static const sw_function *source_of(const writer *out, size_t function)
{
    return sw_shown_function_source(&out->view->tree.functions.items[function], out->view->symbols);
}

static void put_file(writer *out, sw_id file)
{
    put_null_unless(out, file, file ? number_in(out, &out->files, sw_symbols_string(out->view->symbols, file)) : 0);
}

static void write_functions(writer *out)
{
    size_t count = out->view->tree.functions.count;
    open_table(out, "funcTable", count);
    COLUMN(out, "name", count, put_string(out, out->view->tree.functions.items[i].name));
    COLUMN(out, "isJS", count, sw_json_put_bool(&out->json, NULL, is_script(out, frame_of(out, i))));
    COLUMN(out, "relevantForJS", count, sw_json_put_bool(&out->json, NULL, false));
    COLUMN(out, "resource", count, put(out, (int64_t)frame_of(out, i)->module - 1));
    COLUMN(out, "source", count, put_file(out, source_of(out, i)->file));
    COLUMN(out, "lineNumber", count,
           put_null_unless(out, source_of(out, i)->start_line, source_of(out, i)->start_line));
    COLUMN(out, "columnNumber", count,
           put_null_unless(out, source_of(out, i)->start_column, source_of(out, i)->start_column));
    sw_json_close_object(&out->json);

    open_table(out, "sources", out->files.keys.count);
    COLUMN(out, "filename", out->files.keys.count, put_string(out, out->files.keys.items[i]));
    write_constant_column(out, "uuid", out->files.keys.count, false, 0);
    sw_json_close_object(&out->json);
}

static sw_slice module_file_name(const sw_symbols *symbols, size_t module)
{
    sw_slice path = sw_symbols_string(symbols, symbols->modules.items[module].name);
    const uint8_t *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    return sw_slice_after(path, slash ? (size_t)(slash + 1 - path.data) : 0);
}

static void write_library(writer *out, size_t module)
{
    const sw_symbols *symbols = out->view->symbols;
    sw_slice path = sw_symbols_string(symbols, symbols->modules.items[module].name);
    sw_json_open_object(&out->json, NULL);
    sw_json_put_string(&out->json, "name", module_file_name(symbols, module));
    sw_json_put_string(&out->json, "debugName", module_file_name(symbols, module));
    sw_json_put_string(&out->json, "path", path);
    sw_json_put_string(&out->json, "debugPath", path);
    sw_json_put_string(&out->json, "codeId", sw_symbols_string(symbols, symbols->modules.items[module].build_id));
    sw_json_put_text(&out->json, "breakpadId", "");
    sw_json_put_text(&out->json, "arch", "");
    sw_json_close_object(&out->json);
}

static void write_resources(writer *out)
{
    static const char *const symbol_columns[] = {"libIndex", "address", "name", "functionSize"};
    size_t count = out->view->symbols->modules.count - 1;
    open_table(out, "resourceTable", count);
    COLUMN(out, "lib", count, put(out, i));
    COLUMN(out, "name", count, put_string(out, module_file_name(out->view->symbols, i + 1)));
    write_constant_column(out, "host", count, false, 0);
    write_constant_column(out, "type", count, true, RESOURCE_IS_LIBRARY);
    sw_json_close_object(&out->json);

    open_table(out, "nativeSymbols", 0);
    for (size_t i = 0; i < SW_COUNT(symbol_columns); i++)
        write_empty_list(out, symbol_columns[i]);
    sw_json_close_object(&out->json);
}

static void write_view(sw_export_view *view, sw_buffer *out)
{
    const sw_recording *recording = view->recording;
    bool has_period = recording->period > 0 && sw_unit_nanoseconds(recording->layout.period_unit);
    writer profile = {.view = view, .interval_ms = has_period ? milliseconds(recording->period) : 1};
    sw_json_begin(&profile.json, out);
    sw_json_open_object(&profile.json, NULL);
    write_meta(&profile);
    COLUMN(&profile, "libs", view->symbols->modules.count - 1, write_library(&profile, i + 1));
    write_empty_list(&profile, "pages");
    write_threads(&profile);
    sw_json_open_object(&profile.json, "shared");
    write_stacks(&profile);
    write_code_frames(&profile);
    write_functions(&profile);
    write_resources(&profile);
    COLUMN(&profile, "stringArray", profile.strings.keys.count,
           sw_json_put_string(&profile.json, NULL, profile.strings.keys.items[i]));
    sw_json_close_object(&profile.json);
    sw_json_close_object(&profile.json);
    sw_json_end(&profile.json);

    sw_key_set_free(&profile.strings);
    sw_key_set_free(&profile.files);
}

sw_status sw_firefox_write(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error)
{
    return sw_export_view_write(recording, type, write_view, out, error);
}
