#include "formats/otlp/profile.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/key_set.h"
#include "formats/otlp/symbols.h"

#define V1_7_SAMPLE_STACK_LENGTH 2
/* A timestamp further than this from its profile's interval is on another clock, or in another unit. */
#define STRAY_FROM SW_DAY
/* Room for the labels that a request to /v1/ingest adds. */
#define OWN_LABELS_MAX (SW_LABELS_MAX - 8)

/* It has no padding, so that it can be a key. */
typedef struct {
    int64_t id;
    int64_t name;
    int64_t process;
} thread;

typedef struct {
    sw_otlp_request *request;
    sw_recording *recording;
    sw_otlp_symbols symbols;
    size_t sent_types;
    sw_id shared_attributes; /* of the resource, but too many-valued to be labels */
    thread usual_thread;
    int64_t process_id;
    sw_id process_name;
    sw_key_set threads;
    SW_VEC(uint64_t) locations; /* the list of which stacks are ranges in v1.7 */
    SW_VEC(uint64_t) values;    /* these two of the sample being read */
    SW_VEC(uint64_t) times;
} reader;

static sw_slice string(const reader *in, int64_t id)
{
    return sw_symbols_string(&in->recording->interner.symbols, id);
}

static sw_id append(reader *in, sw_id list, sw_attribute attribute)
{
    attribute.previous = list;
    return attribute.key ? sw_intern_attribute(&in->recording->interner, attribute) : list;
}

static void note_thread(const reader *in, sw_attribute attribute, thread *found)
{
    if (attribute.kind == SW_ATTRIBUTE_INTEGER && sw_slice_is(string(in, attribute.key), "thread.id"))
        found->id = attribute.value;
    else if (attribute.kind == SW_ATTRIBUTE_TEXT && sw_slice_is(string(in, attribute.key), "thread.name"))
        found->name = attribute.value;
}

/* A level is a snapshot of its series, so two processes that report one must not share a series. */
static bool would_multiply_series(const reader *in, sw_slice key)
{
    return sw_slice_is(key, "thread.id") || sw_slice_is(key, "cpu.logical_number") ||
           (sw_slice_is(key, "process.pid") && in->recording->layout.types[0].kind != SW_KIND_LEVEL);
}

static void set_label(reader *in, sw_slice name, sw_slice value)
{
    if (in->request->status == SW_OK)
        in->request->status = sw_recording_set_label(in->recording, name, value, in->request->error);
}

static sw_slice label_value(const reader *in, sw_slice name)
{
    for (size_t i = 0; i < in->recording->labels.count; i++) {
        if (sw_slice_equal(in->recording->labels.items[i].name, name))
            return in->recording->labels.items[i].value;
    }
    return sw_text("");
}

/* The first of one name counts. Returns the service's name if it is among them, and otherwise `service`. */
static sw_id read_labels(reader *in, sw_slice owner, unsigned number, sw_id service)
{
    sw_slice bytes;
    for (sw_otlp_list at = sw_otlp_each(in->request, owner, number); sw_otlp_next_bytes(&at, &bytes);) {
        sw_attribute attribute = sw_otlp_copy_pair(&in->symbols, sw_otlp_key_value(in->request, bytes));
        sw_slice key = string(in, attribute.key);
        bool is_text = attribute.kind == SW_ATTRIBUTE_TEXT;
        note_thread(in, attribute, &in->usual_thread);
        if (sw_slice_is(key, "process.pid") && attribute.kind == SW_ATTRIBUTE_INTEGER)
            in->process_id = attribute.value;
        if (sw_slice_is(key, "process.executable.name") && is_text)
            in->process_name = (sw_id)attribute.value;
        if (sw_slice_is(key, "service.name") && is_text && !service)
            service = (sw_id)attribute.value;

        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        if (would_multiply_series(in, key))
            in->shared_attributes = append(in, in->shared_attributes, attribute);
        else if (in->recording->labels.count == OWN_LABELS_MAX || key.size > SW_LABEL_NAME_BYTES_MAX)
            SW_RECORDING_REPAIRED(in->recording, "attributes past the limits on labels were left out, first \"%.*s\"",
                                  SW_QUOTE(key));
        else if (key.size && label_value(in, key).size == 0)
            set_label(in, key, sw_attribute_text(&in->recording->interner.symbols, &attribute, digits));
    }
    return service;
}

static void name_series(reader *in, const sw_otlp_profile *profile, sw_slice own_service)
{
    sw_id service = read_labels(in, profile->resource, SW_OTLP_RESOURCE_ATTRIBUTE, 0);
    read_labels(in, profile->scope, SW_OTLP_SCOPE_ATTRIBUTE, 0);
    sw_buffer name = {0};
    sw_buffer_put(&name, own_service.size ? own_service : string(in, service));
    if (name.size == 0) {
        sw_buffer_put(&name, sw_text(in->process_name ? "unknown_service:" : "unknown_service"));
        sw_buffer_put(&name, string(in, in->process_name));
    }
    if (name.failed)
        sw_otlp_fail_memory(in->request);
    set_label(in, sw_text(SW_SERVICE_LABEL), sw_buffer_slice(&name));
    sw_buffer_free(&name);
}

/* The process, if anything is known of it, is the first track. */
static void add_process(reader *in)
{
    if (in->process_id == SW_ABSENT && !in->process_name)
        return;
    sw_row track = sw_row_blank(SW_TABLE_TRACKS);
    track.cells[SW_TRACK_KIND] = SW_TRACK_IS_PROCESS;
    track.cells[SW_NAME] = in->process_name;
    track.cells[SW_TRACK_PROCESS_ID] = in->process_id;
    in->usual_thread.process = sw_recording_add(in->recording, &track);
}

static int64_t track_of(reader *in, thread found)
{
    if (found.id == SW_ABSENT && !found.name)
        return found.process;
    size_t known = in->threads.keys.count;
    size_t position = sw_key_set_add(&in->threads, sw_slice_of(&found, sizeof found));
    if (position == SW_NO_KEY) {
        sw_otlp_fail_memory(in->request);
        return 0;
    }
    if (position == known) {
        sw_row track = sw_row_blank(SW_TABLE_TRACKS);
        track.cells[SW_TRACK] = found.process;
        track.cells[SW_NAME] = found.name;
        track.cells[SW_TRACK_PROCESS_ID] = in->process_id;
        track.cells[SW_TRACK_THREAD_ID] = found.id;
        sw_recording_add(in->recording, &track);
    }
    return found.process + (int64_t)position + 1;
}

static sw_id read_stack(reader *in, const sw_otlp_message *sample)
{
    uint64_t index = sw_otlp_number(in->request, sample, SW_OTLP_SAMPLE_STACK);
    if (!in->request->release->profile_location)
        return sw_otlp_stack(&in->symbols, index);
    uint64_t length = sw_otlp_number(in->request, sample, V1_7_SAMPLE_STACK_LENGTH);
    if (index > in->locations.count || length > in->locations.count - index) {
        SW_OTLP_FAIL(in->request, SW_ERR_MALFORMED, "its stack lies outside the profile's %zu location indices",
                     in->locations.count);
        return 0;
    }
    return length ? sw_otlp_stack_of(&in->symbols, in->locations.items + index, length) : 0;
}

static sw_row describe_sample(reader *in, sw_slice bytes)
{
    const sw_otlp_release *release = in->request->release;
    sw_otlp_message sample;
    sw_otlp_parse(in->request, bytes, &sample);
    thread found = in->usual_thread;
    sw_id list = in->shared_attributes;
    uint64_t index;
    for (sw_otlp_list at = sw_otlp_each(in->request, bytes, release->sample_attribute);
         sw_otlp_next_number(&at, &index);) {
        sw_attribute attribute = sw_otlp_copy_attribute(&in->symbols, index);
        note_thread(in, attribute, &found);
        if (!sw_slice_is(string(in, attribute.key), "service.name"))
            list = append(in, list, attribute);
    }
    if (sw_otlp_has(&sample, release->sample_link))
        list = sw_otlp_append_link(&in->symbols, list, sw_otlp_number(in->request, &sample, release->sample_link));

    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    row.cells[SW_ATTRIBUTES] = list;
    row.cells[SW_TRACK] = track_of(in, found);
    row.cells[SW_SAMPLE_STACK] = read_stack(in, &sample);
    return row;
}

static int64_t offset_of(reader *in, uint64_t time)
{
    sw_recording *recording = in->recording;
    if (recording->start_ns == SW_ABSENT && time > 0 && time <= SW_START_MAX)
        recording->start_ns = (int64_t)time;
    __int128 offset = (__int128)time - recording->start_ns;
    if (offset >= -STRAY_FROM && offset <= SW_MIN(sw_or_zero(recording->duration_ns), SW_OFFSET_MAX / 2) + STRAY_FROM)
        return (int64_t)offset;
    SW_RECORDING_REPAIRED(recording,
                          "timestamps far from their profile's time, first %" PRIu64 ", were left out; those samples "
                          "count at its start",
                          time);
    return SW_ABSENT;
}

static void read_numbers(reader *in, sw_slice bytes)
{
    const sw_otlp_release *release = in->request->release;
    in->values.count = in->times.count = 0;
    uint64_t number;
    for (sw_otlp_list at = sw_otlp_each(in->request, bytes, release->sample_value);
         sw_otlp_next_number(&at, &number);) {
        if ((int64_t)number == SW_ABSENT)
            SW_OTLP_FAIL(in->request, SW_ERR_MALFORMED, "its value of %" PRId64 " is out of range", (int64_t)number);
        else if (!SW_VEC_PUSH(&in->values, number))
            sw_otlp_fail_memory(in->request);
    }
    sw_otlp_list times = sw_otlp_each(in->request, bytes, release->sample_time);
    for (times.fixed = !release->profile_location; sw_otlp_next_number(&times, &number);) {
        if (!SW_VEC_PUSH(&in->times, number))
            sw_otlp_fail_memory(in->request);
    }
}

/* One row for a sample whose values cannot be paired with its timestamps. */
static void add_whole_sample(reader *in, sw_row *row)
{
    if (in->sent_types > 1 && in->values.count != in->sent_types) {
        SW_OTLP_FAIL(in->request, SW_ERR_MALFORMED, "it has %zu values, but the profile has %zu sample types",
                     in->values.count, in->sent_types);
        return;
    }
    if (in->values.count == 0)
        SW_OTLP_FAIL(in->request, SW_ERR_MALFORMED, "it has neither values nor timestamps");
    for (size_t i = 0; i < in->values.count; i++) {
        int64_t *sum = &row->cells[SW_SAMPLE_VALUES + (in->sent_types > 1 ? i : 0)];
        if (__builtin_add_overflow(sw_or_zero(*sum), (int64_t)in->values.items[i], sum) || *sum == SW_ABSENT)
            SW_OTLP_FAIL(in->request, SW_ERR_MALFORMED, "the sum of its values does not fit in 64 bits");
    }
    if (in->times.count > 0)
        row->cells[SW_TIME] = offset_of(in, in->times.items[0]);
    sw_recording_add(in->recording, row);
}

static void read_sample(reader *in, sw_slice bytes)
{
    sw_row row = describe_sample(in, bytes);
    read_numbers(in, bytes);
    if (in->sent_types > 1 || in->times.count == 0 || (in->values.count > 0 && in->values.count != in->times.count)) {
        add_whole_sample(in, &row);
        return;
    }
    for (size_t i = 0; i < in->times.count; i++) {
        row.cells[SW_TIME] = offset_of(in, in->times.items[i]);
        row.cells[SW_SAMPLE_VALUES] = in->values.count ? (int64_t)in->values.items[i] : 1;
        sw_recording_add(in->recording, &row);
    }
}

static void read_header(reader *in, sw_slice bytes)
{
    sw_otlp_request *request = in->request;
    sw_recording *recording = in->recording;
    const sw_otlp_release *release = request->release;
    sw_otlp_message message;
    sw_otlp_parse(request, bytes, &message);
    int64_t start_ns = (int64_t)sw_otlp_number(request, &message, release->profile_time);
    int64_t duration_ns = (int64_t)sw_otlp_number(request, &message, release->profile_time + 1);
    recording->start_ns = start_ns ? start_ns : SW_ABSENT;
    recording->duration_ns = duration_ns ? duration_ns : SW_ABSENT;

    uint64_t index;
    for (sw_otlp_list at = sw_otlp_each(request, bytes, release->profile_attribute); sw_otlp_next_number(&at, &index);)
        recording->attributes = append(in, recording->attributes, sw_otlp_copy_attribute(&in->symbols, index));
    for (sw_otlp_list at = sw_otlp_each(request, bytes, release->profile_location); sw_otlp_next_number(&at, &index);) {
        if (!SW_VEC_PUSH(&in->locations, index))
            sw_otlp_fail_memory(request);
    }
}

void sw_otlp_read_profile(sw_otlp_request *request, const sw_otlp_profile *profile, const sw_otlp_sample *samples,
                          size_t count, sw_recording *recording)
{
    reader in = {.request = request,
                 .recording = recording,
                 .symbols = {.request = request, .recording = recording},
                 .usual_thread.id = SW_ABSENT,
                 .process_id = SW_ABSENT};
    sw_otlp_add_sent_types(request, profile, recording);
    in.sent_types = recording->layout.type_count;
    read_header(&in, profile->bytes);
    name_series(&in, profile, count ? samples[0].service : sw_text(""));
    add_process(&in);
    for (size_t i = 0; i < count && request->status == SW_OK; i++) {
        read_sample(&in, samples[i].bytes);
        if (sw_recording_failed(recording))
            sw_otlp_fail_memory(request);
        if (request->status != SW_OK)
            sw_error_locate(request->error, "sample %zu", samples[i].number);
    }
    if (request->status == SW_OK)
        request->status = sw_otlp_add_usual_types(recording, request->error);

    sw_otlp_symbols_free(&in.symbols);
    sw_key_set_free(&in.threads);
    SW_VEC_FREE(&in.locations);
    SW_VEC_FREE(&in.values);
    SW_VEC_FREE(&in.times);
}
