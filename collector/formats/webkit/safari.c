/* Times are in seconds, on a clock without an epoch. */
#include "formats/webkit/safari.h"

#include <inttypes.h>

#include "encoding/json/outline.h"
#include "formats/common/json_attributes.h"
#include "formats/common/trace_spans.h"

#define KNOWN_VERSION 1
#define RECORD_PREFIX "timeline-record-type-"
/* The export states no budget. Web Inspector draws its line at 60 render frames a second. */
#define RENDER_FRAME_BUDGET_NS ((SW_SECOND + 30) / 60)

typedef struct {
    sw_trace trace;
    sw_payload_reader payloads;
    sw_intervals intervals;
    sw_id thread;
    SW_VEC(sw_id) path;
} safari_reader;

static int64_t time_at(sw_json holder, const char *name)
{
    return sw_or_zero(sw_json_time(sw_json_require(holder, name), SW_SECOND));
}

static sw_row row_at(const safari_reader *reader, sw_table_id table, int64_t time_ns)
{
    sw_row row = sw_row_blank(table);
    row.cells[SW_TIME] = time_ns;
    row.cells[SW_TRACK] = reader->thread;
    return row;
}

static sw_id read_code_frame(sw_trace *trace, sw_json source)
{
    static const char *const names[] = {"name", "url", "line", "column", "expressionLocation"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(source, names, members, SW_COUNT(names));
    sw_function function = {.name = sw_trace_string(trace, members[0]),
                            .file = sw_trace_string(trace, members[1]),
                            .start_line = sw_trace_position(members[2], 1),
                            .start_column = sw_trace_position(members[3], 1)};
    sw_code_frame code_frame = {.function = sw_trace_script_function(trace, function),
                                .line = sw_trace_position(sw_json_get(members[4], "line"), 1),
                                .column = sw_trace_position(sw_json_get(members[4], "column"), 1)};
    return sw_intern_code_frame(&trace->recording->interner, code_frame);
}

/* The leaf comes first. */
static sw_id read_stack(safari_reader *reader, sw_json code_frames)
{
    size_t depth = sw_json_count(code_frames);
    if (!sw_trace_allocated(&reader->trace, SW_VEC_EXTEND(&reader->path, depth)))
        return 0;
    size_t position = depth;
    SW_JSON_EACH (source, code_frames)
        reader->path.items[--position] = read_code_frame(&reader->trace, source);
    if (sw_trace_failed(&reader->trace))
        return 0;
    return sw_intern_path(&reader->trace.recording->interner, 0, reader->path.items, depth);
}

static void read_samples(safari_reader *reader, sw_json source)
{
    sw_trace *trace = &reader->trace;
    size_t counts = sw_trace_sample_column(trace, "samples", "count");
    size_t wall = sw_trace_sample_column(trace, "wall", "nanoseconds");
    sw_json duration = sw_json_first(sw_json_get(source, "sampleDurations"));
    SW_JSON_EACH (stack_trace, sw_json_get(source, "sampleStackTraces")) {
        if (!sw_json_is_set(duration))
            sw_json_fail(stack_trace, SW_ERR_MALFORMED, "sampleDurations has no entry for this sample");
        int64_t wall_ns = SW_MAX(sw_json_time(duration, SW_SECOND), 0);
        duration = sw_json_next(duration);

        /* A timestamp is the end of its sample. */
        sw_row sample =
            row_at(reader, SW_TABLE_SAMPLES, sw_trace_time_add(time_at(stack_trace, "timestamp"), -wall_ns));
        sample.cells[SW_SAMPLE_STACK] = read_stack(reader, sw_json_get(stack_trace, "stackFrames"));
        sample.cells[counts] = 1;
        sample.cells[wall] = wall_ns;
        sw_recording_add(trace->recording, &sample);
    }
}

static void add_mark(safari_reader *reader, int64_t time_ns, sw_id name, sw_id category, sw_id attributes)
{
    sw_row point = row_at(reader, SW_TABLE_POINTS, time_ns);
    point.cells[SW_NAME] = name;
    point.cells[SW_POINT_CATEGORY] = category;
    point.cells[SW_ATTRIBUTES] = attributes;
    sw_recording_add(reader->trace.recording, &point);
}

static bool is_detail(void *context, sw_json_member member, sw_id *text)
{
    (void)context;
    *text = 0;
    return (sw_slice_is(member.name, "details") || sw_slice_is(member.name, "extraDetails")) &&
           !sw_json_is(member.value, "");
}

static void read_event(safari_reader *reader, sw_json record, sw_slice type)
{
    sw_trace *trace = &reader->trace;
    sw_json event = sw_json_get(record, "eventType");
    sw_id category = sw_recording_string(trace->recording, type);
    sw_id name = sw_json_is_set(event) ? sw_trace_string(trace, event) : category;
    sw_id attributes = sw_payload_read(&reader->payloads, 0, "", record);
    sw_interval interval = {.start_ns = time_at(record, "startTime"),
                            .end_ns = sw_json_time(sw_json_get(record, "endTime"), SW_SECOND),
                            .group = 1,
                            .pause = sw_json_is(event, "garbage-collected")};
    if (interval.end_ns == SW_ABSENT || interval.end_ns == interval.start_ns) {
        add_mark(reader, interval.start_ns, name, category, attributes);
        return;
    }
    sw_row span = row_at(reader, SW_TABLE_SPANS, interval.start_ns);
    span.cells[SW_NAME] = name;
    span.cells[SW_SPAN_CATEGORY] = category;
    span.cells[SW_ATTRIBUTES] = attributes;
    /* Animations and media play while the thread does other work. */
    if (sw_slice_is(type, "media")) {
        span.cells[SW_SPAN_LANE] = sw_trace_asynchronous_lane(trace, reader->thread, category);
        interval.group = 0;
    }
    sw_intervals_add(trace, &reader->intervals, &span, interval);
}

static void read_render_frame(safari_reader *reader, sw_json record)
{
    sw_row row = row_at(reader, SW_TABLE_RENDER_FRAMES, time_at(record, "startTime"));
    row.cells[SW_DURATION] =
        sw_trace_time_add(sw_json_time(sw_json_get(record, "endTime"), SW_SECOND), -row.cells[SW_TIME]);
    row.cells[SW_RENDER_FRAME_BUDGET] = RENDER_FRAME_BUDGET_NS;
    sw_recording_add(reader->trace.recording, &row);
}

static void read_memory(safari_reader *reader, sw_json record)
{
    sw_trace *trace = &reader->trace;
    int64_t time_ns = time_at(record, "timestamp");
    SW_JSON_EACH (category, sw_json_get(record, "categories")) {
        sw_slice type = sw_json_text(sw_json_get(category, "type"));
        sw_buffer_clear(&trace->key);
        sw_buffer_printf(&trace->key, "memory.%.*s_bytes", SW_QUOTE(type));
        sw_trace_allocated(trace, !trace->key.failed);
        sw_trace_add_gauge(trace, reader->thread, sw_recording_string(trace->recording, sw_buffer_slice(&trace->key)),
                           time_ns, sw_json_real(sw_json_get(category, "size"), 0));
    }
}

static void read_record(safari_reader *reader, sw_json record)
{
    sw_trace *trace = &reader->trace;
    sw_slice type = sw_json_text(sw_json_require(record, "type"));
    if (sw_slice_starts_with(type, RECORD_PREFIX))
        type = sw_slice_after(type, strlen(RECORD_PREFIX));

    if (sw_slice_is(type, "rendering-frame")) {
        read_render_frame(reader, record);
    } else if (sw_slice_is(type, "memory")) {
        read_memory(reader, record);
    } else if (sw_slice_is(type, "cpu")) {
        sw_trace_add_gauge(trace, reader->thread, sw_trace_word(trace, "cpu_usage_percent"),
                           time_at(record, "timestamp"), sw_json_real(sw_json_get(record, "usage"), 0));
    } else if (sw_json_is_set(sw_json_get(record, "startTime"))) {
        read_event(reader, record, type);
    } else {
        SW_RECORDING_SKIPPED(
            trace->recording, 1,
            "records that hold requests, heap snapshots or screenshots were left out, first one of the "
            "type \"%.*s\"",
            SW_QUOTE(type));
    }
}

static void read_timeline(safari_reader *reader, sw_json source)
{
    sw_trace *trace = &reader->trace;
    SW_JSON_EACH (record, sw_json_get(source, "records"))
        read_record(reader, record);
    SW_JSON_EACH (marker, sw_json_get(source, "markers"))
        add_mark(reader, time_at(marker, "time"), sw_trace_string(trace, sw_json_get(marker, "type")), 0,
                 sw_payload_read(&reader->payloads, 0, "", marker));
    SW_JSON_EACH (event, sw_json_get(source, "memoryPressureEvents"))
        add_mark(reader, time_at(event, "timestamp"), sw_trace_word(trace, "memory-pressure"),
                 sw_trace_string(trace, sw_json_get(event, "severity")), 0);
    SW_JSON_EACH (gap, sw_json_get(source, "discontinuities")) {
        sw_row spot = row_at(reader, SW_TABLE_BLIND_SPOTS, time_at(gap, "startTime"));
        spot.cells[SW_DURATION] =
            sw_trace_time_add(sw_json_time(sw_json_get(gap, "endTime"), SW_SECOND), -spot.cells[SW_TIME]);
        sw_recording_add(trace->recording, &spot);
    }
}

static sw_status read_safari(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    safari_reader reader = {.payloads = {.recording = recording, .filter = is_detail}};
    sw_trace *trace = &reader.trace;
    sw_json root = sw_trace_open(trace, input, 0, recording, error);
    sw_json version = sw_json_require(root, "version");
    if (sw_json_integer(version, 0) != KNOWN_VERSION)
        sw_json_fail(version, SW_ERR_UNSUPPORTED,
                     "this is a Safari timeline of version %" PRId64 "; only %d can be read",
                     sw_json_integer(version, 0), KNOWN_VERSION);
    sw_json source = sw_json_require(root, "recording");
    reader.thread = sw_trace_add_thread(trace, 0, sw_trace_word(trace, "main"), (sw_json){0}, true);

    read_samples(&reader, source);
    read_timeline(&reader, source);
    sw_intervals_finish(trace, &reader.intervals, SW_MICROSECOND);

    sw_id title = sw_trace_string(trace, sw_json_get(source, "displayName"));
    if (title)
        recording->attributes = sw_recording_text_attribute(recording, 0, sw_trace_word(trace, "displayName"), title);
    int64_t origin_ns = sw_trace_set_origin(trace, sw_json_time(sw_json_get(source, "startTime"), SW_SECOND));
    sw_trace_keep_clock(trace, origin_ns);
    recording->duration_ns = sw_trace_time_add(sw_json_time(sw_json_get(source, "endTime"), SW_SECOND), -origin_ns);

    sw_payload_reader_free(&reader.payloads);
    SW_VEC_FREE(&reader.path);
    return sw_trace_close(trace);
}

static bool recognises(const sw_json_outline *outline)
{
    return sw_json_outline_get(outline, "version").at && sw_json_outline_has(outline, "recording", SW_JSON_OBJECT) &&
           (sw_json_outline_get(outline, "overview").at || sw_json_outline_get(outline, "recording.records").at ||
            sw_json_outline_get(outline, "recording.instrumentTypes").at);
}

const sw_format sw_format_safari = {.name = "safari", .recognises_json = recognises, .read = read_safari};
