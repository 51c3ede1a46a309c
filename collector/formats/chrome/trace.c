/* Slices become spans and CPU profiles become samples. They describe the same time twice, and are never added up. */
#include "formats/chrome/trace.h"

#include "base/quantity.h"
#include "encoding/json/outline.h"
#include "formats/chrome/conventions.h"
#include "formats/chrome/events.h"
#include "formats/chrome/samples.h"
#include "formats/chrome/v8_profile.h"
#include "formats/common/json_attributes.h"
#include "formats/common/trace_spans.h"

/* Tracks are numbered below this, and asynchronous operations above it. */
#define FIRST_OPERATION_GROUP (UINT32_C(1) << 31)

#define STRIPPED "__stripped__"

enum {
    NAME,
    CATEGORY,
    ARGUMENTS,
    DURATION,
    THREAD_TIME,
    THREAD_DURATION,
    ID,
    MEMBERS
};
static const char *const names[MEMBERS] = {"name", "cat", "args", "dur", "tts", "tdur", "id"};

typedef struct {
    sw_trace trace;
    sw_payload_reader payloads;
    sw_chrome_events events;
    sw_intervals intervals;
    sw_key_set profile_keys;
    SW_VEC(sw_v8_profile) profiles; /* by key */
    int64_t started_ns;             /* when tracing began, if the trace says */
} chrome_reader;

/* Where it filters private data, Chrome writes "__stripped__" in place of the arguments, or of any one of them. */
static sw_json argument(sw_json arguments, const char *name)
{
    sw_json none = {.document = arguments.document};
    if (sw_json_is(arguments, STRIPPED))
        return none;
    sw_json value = sw_json_get(arguments, name);
    return sw_json_is(value, STRIPPED) ? none : value;
}

static sw_id word_of(sw_trace *trace, sw_json value)
{
    return sw_recording_string(trace->recording, sw_trace_id_text(value));
}

static sw_id process_of(const sw_trace *trace, const sw_chrome_event *event)
{
    return (sw_id)sw_trace_get(trace, SW_TABLE_TRACKS, event->thread, SW_TRACK);
}

static void read_metadata(chrome_reader *reader, const sw_chrome_event *event, const sw_json *members)
{
    sw_trace *trace = &reader->trace;
    sw_id track = event->thread;
    if (sw_json_is(members[NAME], "process_name") || sw_json_is(members[NAME], "thread_name")) {
        sw_json name = argument(members[ARGUMENTS], "name");
        sw_trace_set(trace, SW_TABLE_TRACKS, track, SW_NAME, word_of(trace, name));
        if (sw_json_is(members[NAME], "thread_name") && sw_chrome_is_main_thread(sw_trace_id_text(name)))
            sw_trace_set(trace, SW_TABLE_TRACKS, track, SW_TRACK_FLAGS, SW_TRACK_MAIN);
    } else if (sw_json_is(members[NAME], "process_labels")) {
        sw_trace_set(trace, SW_TABLE_TRACKS, track, SW_ATTRIBUTES,
                     sw_payload_read(&reader->payloads, 0, "", members[ARGUMENTS]));
    }
}

/* On Linux a process's first thread has its id. */
static void mark_first_threads(sw_trace *trace)
{
    for (sw_id track = 1; track <= trace->recording->tables[SW_TABLE_TRACKS].rows; track++) {
        int64_t id = sw_trace_get(trace, SW_TABLE_TRACKS, track, SW_TRACK_THREAD_ID);
        if (id > 0 && id == sw_trace_get(trace, SW_TABLE_TRACKS, track, SW_TRACK_PROCESS_ID))
            sw_trace_set(trace, SW_TABLE_TRACKS, track, SW_TRACK_FLAGS, SW_TRACK_MAIN);
    }
}

/* Anything but a plain instant keeps its phase and id, since a mark does not show what it was. */
static void add_mark(chrome_reader *reader, const sw_chrome_event *event, const sw_json *members)
{
    sw_trace *trace = &reader->trace;
    sw_recording *recording = trace->recording;
    sw_id attributes = sw_payload_read(&reader->payloads, 0, "", members[ARGUMENTS]);
    if (event->phase != 'I' && event->phase != 'i')
        attributes = sw_recording_text_attribute(recording, attributes, sw_trace_word(trace, "ph"),
                                                 sw_recording_string(recording, sw_slice_of(&event->phase, 1)));
    if (sw_json_is_set(members[ID]))
        attributes =
            sw_recording_text_attribute(recording, attributes, sw_trace_word(trace, "id"), word_of(trace, members[ID]));
    if (event->phase == 'X' || sw_chrome_event_begins(event) || sw_chrome_event_ends(event)) {
        sw_slice name = sw_trace_id_text(members[NAME]);
        SW_RECORDING_REPAIRED(recording, "slices that lack their begin or end were stored as marks, first \"%.*s\"",
                              SW_QUOTE(name));
    }

    sw_row point = sw_row_blank(SW_TABLE_POINTS);
    point.cells[SW_TIME] = event->time_ns;
    point.cells[SW_TRACK] = event->thread;
    point.cells[SW_NAME] = word_of(trace, members[NAME]);
    point.cells[SW_POINT_CATEGORY] = word_of(trace, members[CATEGORY]);
    point.cells[SW_ATTRIBUTES] = attributes;
    sw_recording_add(recording, &point);
}

static void add_slice(chrome_reader *reader, const sw_chrome_event *event, const sw_json *members)
{
    sw_trace *trace = &reader->trace;
    sw_row span = sw_row_blank(SW_TABLE_SPANS);
    span.cells[SW_TRACK] = event->thread;
    span.cells[SW_NAME] = word_of(trace, members[NAME]);
    span.cells[SW_SPAN_CATEGORY] = word_of(trace, members[CATEGORY]);
    sw_id attributes = sw_payload_read(&reader->payloads, 0, "", members[ARGUMENTS]);
    sw_interval interval = {.start_ns = event->time_ns, .group = event->thread};

    if (event->partner) {
        const sw_chrome_event *end = &reader->events.items[event->partner - 1];
        sw_json closing[MEMBERS];
        sw_json_pick(end->source, names, closing, MEMBERS);
        interval.end_ns = end->time_ns;
        attributes = sw_payload_read(&reader->payloads, attributes, "", closing[ARGUMENTS]);
        int64_t cpu_before_ns = sw_chrome_time(members[THREAD_TIME]);
        if (!event->operation && cpu_before_ns != SW_ABSENT)
            span.cells[SW_SPAN_CPU] = sw_trace_time_add(sw_chrome_time(closing[THREAD_TIME]), -cpu_before_ns);
    } else {
        interval.end_ns = sw_trace_time_add(event->time_ns, sw_chrome_time(members[DURATION]));
        span.cells[SW_SPAN_CPU] = sw_chrome_time(members[THREAD_DURATION]);
    }
    if (event->operation) {
        interval.group = FIRST_OPERATION_GROUP + event->operation;
        span.cells[SW_SPAN_LANE] =
            sw_trace_asynchronous_lane(trace, process_of(trace, event), (sw_id)span.cells[SW_SPAN_CATEGORY]);
    } else {
        interval.pause = sw_chrome_is_pause(sw_trace_id_text(members[NAME]));
    }
    span.cells[SW_ATTRIBUTES] = attributes;
    sw_intervals_add(trace, &reader->intervals, &span, interval);
}

/* Chunks come from another thread than the one profiled, so they are joined by process and id. */
static void read_profile_part(chrome_reader *reader, const sw_chrome_event *event, const sw_json *members)
{
    static const sw_v8_profile fresh = {.may_have_gaps = true, .start_ns = SW_ABSENT, .end_ns = SW_ABSENT};
    sw_trace *trace = &reader->trace;
    sw_buffer_clear(&trace->key);
    sw_buffer_put_varint(&trace->key, process_of(trace, event));
    sw_buffer_put(&trace->key, sw_trace_id_text(members[ID]));
    size_t number = trace->key.failed ? SW_NO_KEY : sw_key_set_add(&reader->profile_keys, sw_buffer_slice(&trace->key));
    if (!sw_trace_allocated(trace, number != SW_NO_KEY &&
                                       (number < reader->profiles.count || SW_VEC_PUSH(&reader->profiles, fresh))))
        return;

    sw_v8_profile *profile = &reader->profiles.items[number];
    sw_json data = argument(members[ARGUMENTS], "data");
    if (sw_json_is(members[NAME], "Profile")) {
        if (profile->track) {
            sw_v8_finish(trace, profile);
            *profile = fresh;
        }
        int64_t start_ns = sw_chrome_time(sw_json_get(data, "startTime"));
        profile->start_ns = start_ns == SW_ABSENT ? event->time_ns : start_ns;
        profile->track = event->thread;
    }
    sw_v8_read_chunk(trace, profile, data);
}

static void read_event(chrome_reader *reader, const sw_chrome_event *event)
{
    if (sw_chrome_event_ends(event) && event->partner)
        return;
    sw_json members[MEMBERS];
    sw_json_pick(event->source, names, members, MEMBERS);
    if (reader->started_ns == SW_ABSENT &&
        (sw_json_is(members[NAME], "TracingStartedInBrowser") || sw_json_is(members[NAME], "TracingStartedInPage")))
        reader->started_ns = event->time_ns;
    sw_json whole_profile = {0};
    if (sw_json_is(members[NAME], "CpuProfile"))
        whole_profile = sw_json_get(argument(members[ARGUMENTS], "data"), "cpuProfile");

    if (event->phase == 'M') {
        read_metadata(reader, event, members);
    } else if (event->partner || (event->phase == 'X' && sw_json_is_set(members[DURATION]))) {
        add_slice(reader, event, members);
    } else if (event->phase == 'C') {
        sw_chrome_add_readings(&reader->trace, process_of(&reader->trace, event), sw_trace_id_text(members[NAME]),
                               sw_trace_id_text(members[ID]),
                               sw_payload_read(&reader->payloads, 0, "", members[ARGUMENTS]), event->time_ns);
    } else if (event->phase == 'P' &&
               (sw_json_is(members[NAME], "Profile") || sw_json_is(members[NAME], "ProfileChunk"))) {
        read_profile_part(reader, event, members);
    } else if (sw_json_is_set(whole_profile)) {
        sw_v8_profile profile = {.track = event->thread};
        sw_v8_read_whole(&reader->trace, &profile, whole_profile);
        sw_v8_finish(&reader->trace, &profile);
    } else {
        add_mark(reader, event, members);
    }
}

static bool is_scalar(void *context, sw_json_member member, sw_id *text)
{
    (void)context;
    *text = 0;
    return sw_json_kind_of(member.value) < SW_JSON_ARRAY;
}

/* The events' clock has no epoch, but DevTools notes the date on which it began to record. The earliest event can be
 * much older than that, as a page's navigation marks are. */
static void read_facts(chrome_reader *reader, sw_json root, int64_t origin_ns, int64_t arrival_ns)
{
    sw_recording *recording = reader->trace.recording;
    sw_json facts = sw_json_get(root, "metadata");
    if (sw_json_kind_of(facts) != SW_JSON_OBJECT)
        return;
    reader->payloads.filter = is_scalar;
    recording->attributes = sw_payload_read(&reader->payloads, recording->attributes, "", facts);

    sw_json date = sw_json_get(facts, "startTime");
    int64_t start_ns = 0;
    sw_error ignored;
    if (recording->start_ns == SW_ABSENT && sw_json_kind_of(date) == SW_JSON_STRING &&
        sw_parse_time(sw_json_text(date), arrival_ns, &start_ns, NULL, &ignored) == SW_OK)
        recording->start_ns =
            sw_trace_time_add(start_ns, -sw_or_zero(sw_trace_time_add(reader->started_ns, -origin_ns)));
}

static sw_status read_trace(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    chrome_reader reader = {.payloads.recording = recording, .started_ns = SW_ABSENT};
    sw_trace *trace = &reader.trace;
    sw_json root = sw_trace_open(trace, input, SW_JSON_UNCLOSED_ARRAY, recording, error);
    bool wrapped = sw_json_kind_of(root) == SW_JSON_OBJECT;
    sw_json events = wrapped ? sw_json_get(root, "traceEvents") : root;
    if (wrapped && !sw_json_get(root, "stackFrames").at)
        sw_json_require(root, "traceEvents");
    sw_chrome_events_load(trace, events, &reader.events);
    for (size_t i = 0; i < reader.events.count && !sw_trace_failed(trace); i++)
        read_event(&reader, &reader.events.items[i]);
    SW_VEC_FREE(&reader.events);

    for (size_t i = 0; i < reader.profiles.count; i++)
        sw_v8_finish(trace, &reader.profiles.items[i]);
    if (wrapped)
        sw_chrome_read_samples(trace, root);
    sw_intervals_finish(trace, &reader.intervals, SW_MICROSECOND);
    mark_first_threads(trace);
    int64_t origin_ns = sw_trace_set_origin(trace, SW_ABSENT);
    sw_trace_keep_clock(trace, origin_ns);
    if (wrapped) {
        read_facts(&reader, root, origin_ns, options->arrival_ns);
        sw_json system_events = sw_json_get(root, "systemTraceEvents");
        if (sw_json_is_set(system_events) && !sw_json_is(system_events, ""))
            SW_RECORDING_SKIPPED(recording, 1, "the trace's systemTraceEvents were not read");
    }

    SW_VEC_FREE(&reader.profiles);
    sw_key_set_free(&reader.profile_keys);
    sw_payload_reader_free(&reader.payloads);
    return sw_trace_close(trace);
}

static bool recognises(const sw_json_outline *outline)
{
    return sw_json_outline_has(outline, "traceEvents", SW_JSON_ARRAY) || sw_json_outline_elements_have(outline, "ph") ||
           (sw_json_outline_has(outline, "samples", SW_JSON_ARRAY) &&
            sw_json_outline_has(outline, "stackFrames", SW_JSON_OBJECT));
}

const sw_format sw_format_chrome_trace = {.name = "chrome-trace", .recognises_json = recognises, .read = read_trace};
