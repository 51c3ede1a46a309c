#include "formats/perf/samples.h"

#include "base/clock.h"
#include "formats/common/words.h"
#include "model/names.h"

/* Two types are kept free, for `samples` and for the `cpu` that a rate gives. */
#define EVENTS_MAX (SW_SAMPLE_TYPES_MAX - 2)

static bool are_modifiers(sw_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!strchr("ukhIGHpPSDWebR", text.data[i]))
            return false;
    }
    return true;
}

/* "cycles" of "cycles:ppp", "cycles/period=9/u" and "cpu_core/cycles/P". A tracepoint keeps its group. */
static sw_perf_event describe_event(sw_slice spelling)
{
    sw_perf_event event = {.name = spelling};
    sw_slice ending = sw_name_after_last(spelling, ':');
    if (ending.size < spelling.size && are_modifiers(ending))
        event.name.size -= ending.size + 1;
    sw_slice first = sw_name_before(event.name, "/");
    if (first.size < event.name.size) {
        sw_slice term = sw_name_before_any(sw_slice_after(event.name, first.size + 1), SW_WORDS("/", ","));
        if (term.size > 1 && !sw_slice_contains(term, "=") && !sw_slice_starts_with(term, "no-"))
            event = (sw_perf_event){.name = term, .counter = first};
        else if (!sw_slice_contains(event.name, "event=") && !sw_slice_contains(event.name, "config="))
            event.name = first;
    }
    if (sw_name_is_any(event.name, SW_WORDS("cpu-clock", "task-clock")))
        event.name = sw_text("cpu");
    else if (sw_slice_is(event.name, "cpu-cycles"))
        event.name = sw_text("cycles");
    else if (sw_slice_is(event.name, "offcpu-time"))
        event.name = sw_text("off_cpu");
    return event;
}

/* NULL if there are too many. */
static sw_perf_event *find_event(sw_perf_samples *samples, sw_slice spelling)
{
    size_t number = sw_key_set_find(&samples->spellings, spelling);
    if (number < samples->events.count)
        return &samples->events.items[samples->events.items[number].kind];
    if (samples->events.count == EVENTS_MAX)
        return NULL;
    number = sw_key_set_add(&samples->spellings, spelling);
    if (number == SW_NO_KEY || !SW_VEC_RESERVE(&samples->events, 1)) {
        sw_recording_fail(samples->recording);
        return NULL;
    }
    spelling = samples->spellings.keys.items[number];
    sw_perf_event event = describe_event(spelling);
    event.kind = number;
    for (size_t i = 0; i < number; i++) {
        const sw_perf_event *earlier = &samples->events.items[i];
        if (!sw_slice_equal(earlier->name, event.name))
            continue;
        /* Events such as "cycles" and "cycles:u" overlap, and must not be added up. */
        bool is_other_core =
            event.counter.size && earlier->counter.size && !sw_slice_equal(event.counter, earlier->counter);
        event.kind = is_other_core ? earlier->kind : number;
        event.name = is_other_core ? event.name : spelling;
    }
    samples->events.items[samples->events.count++] = event;
    return &samples->events.items[event.kind];
}

static sw_id process_track(sw_perf_samples *samples, int64_t process_id, sw_id name, bool is_main)
{
    sw_recording *recording = samples->recording;
    sw_id track = sw_id_map_get(&samples->processes, (uint64_t)process_id);
    if (!track) {
        sw_row row = sw_row_blank(SW_TABLE_TRACKS);
        row.cells[SW_NAME] = name;
        row.cells[SW_TRACK_KIND] = SW_TRACK_IS_PROCESS;
        row.cells[SW_TRACK_PROCESS_ID] = process_id;
        track = sw_recording_add(recording, &row);
        if (!sw_id_map_set(&samples->processes, (uint64_t)process_id, track))
            sw_recording_fail(recording);
    } else if (is_main &&
               !sw_table_set(&recording->tables[SW_TABLE_TRACKS], SW_TABLE_TRACKS, SW_NAME, track - 1, name)) {
        sw_recording_fail(recording);
    }
    return track;
}

/* A thread that takes another name, as after an exec, gets another track. */
static sw_id thread_track(sw_perf_samples *samples, const sw_perf_sample *sample)
{
    sw_recording *recording = samples->recording;
    sw_id name = sw_recording_string(recording, sample->command);
    if (!name && sample->thread_id == SW_ABSENT)
        return 0;
    const int64_t key[] = {name, sample->process_id, sample->thread_id};
    size_t number = sw_key_set_add(&samples->thread_keys, sw_slice_of(key, sizeof key));
    if (number < samples->threads.count)
        return samples->threads.items[number];

    sw_row row = sw_row_blank(SW_TABLE_TRACKS);
    row.cells[SW_NAME] = name;
    row.cells[SW_TRACK_PROCESS_ID] = sample->process_id;
    row.cells[SW_TRACK_THREAD_ID] = sample->thread_id;
    if (sample->process_id != SW_ABSENT) {
        bool is_main = sample->process_id == sample->thread_id;
        row.cells[SW_TRACK] = process_track(samples, sample->process_id, name, is_main);
        row.cells[SW_TRACK_FLAGS] = is_main ? SW_TRACK_MAIN : 0;
    }
    sw_id track = sw_recording_add(recording, &row);
    if (number == SW_NO_KEY || !SW_VEC_PUSH(&samples->threads, track))
        sw_recording_fail(recording);
    return track;
}

/* In a query, a colon would start the type's unit. */
static sw_status add_type(sw_recording *recording, sw_slice name, const char *unit, size_t *column, sw_error *error)
{
    uint8_t spelled[SW_LABEL_NAME_BYTES_MAX];
    size_t size = SW_MIN(name.size, sizeof spelled);
    for (size_t i = 0; i < size; i++)
        spelled[i] = name.data[i] == ':' ? '_' : name.data[i];
    sw_sample_type type = {sw_slice_of(spelled, size), sw_text(unit), SW_KIND_AMOUNT};
    return sw_recording_add_type(recording, type, column, error);
}

sw_status sw_perf_samples_add(sw_perf_samples *samples, const sw_perf_sample *sample, sw_error *error)
{
    sw_recording *recording = samples->recording;
    sw_perf_event *event = find_event(samples, sample->event.size ? sample->event : sw_text("period"));
    if (!event) {
        SW_RECORDING_SKIPPED(recording, 1, "only %d events are read; the samples of %.*s and any later were left out",
                             EVENTS_MAX, SW_QUOTE(sample->event));
        return sw_recording_failed(recording) ? SW_FAIL_MEMORY(error) : SW_OK;
    }
    /* Without a period, a sample of a clock or a counter says nothing of how much it stands for. */
    bool is_time = sw_name_is_any(event->name, SW_WORDS("cpu", "off_cpu"));
    int64_t period = sample->period;
    if (period == SW_ABSENT && sw_slice_contains(event->name, ":"))
        period = 1;
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    if (period != SW_ABSENT) {
        is_time |= sw_name_starts_with_any(event->name, SW_WORDS("cpu-clock", "task-clock"));
        if (!event->column)
            SW_TRY(add_type(recording, event->name, is_time ? "nanoseconds" : "count", &event->column, error));
        row.cells[event->column] = period;
        if (!recording->period && sw_slice_is(event->name, "cpu"))
            recording->period = period;
    }
    row.cells[SW_TIME] = sample->time_ns;
    row.cells[SW_TRACK] = thread_track(samples, sample);
    row.cells[SW_SAMPLE_STACK] = sample->stack;
    sw_recording_add(recording, &row);
    return SW_VEC_PUSH(&samples->row_events, (uint8_t)event->kind) && !sw_recording_failed(recording)
               ? SW_OK
               : SW_FAIL_MEMORY(error);
}

/* The one that says where the CPU's time goes, or else the first. */
static size_t main_event(const sw_perf_samples *samples)
{
    static const char *const names[] = {"cpu", "cycles"};
    for (size_t name = 0; name < SW_COUNT(names); name++) {
        for (size_t i = 0; i < samples->events.count; i++) {
            if (sw_slice_is(samples->events.items[i].name, names[name]))
                return i;
        }
    }
    return 0;
}

/* The main event's samples are `samples`. Any other event that has no periods is counted under its own name. */
static sw_status count_samples(sw_perf_samples *samples, sw_error *error)
{
    sw_table *table = &samples->recording->tables[SW_TABLE_SAMPLES];
    size_t chosen = main_event(samples);
    for (size_t i = 0; i < samples->events.count; i++) {
        const sw_perf_event *event = &samples->events.items[i];
        if (i != chosen && (event->column || event->kind != i))
            continue;
        size_t column = 0;
        SW_TRY(add_type(samples->recording, i == chosen ? sw_text("samples") : event->name, "count", &column, error));
        int64_t *counts = sw_table_column(table, SW_TABLE_SAMPLES, column);
        if (!counts)
            return SW_FAIL_MEMORY(error);
        for (size_t row = 0; row < table->rows; row++)
            counts[row] = samples->row_events.items[row] == i ? 1 : SW_ABSENT;
    }
    if (samples->events.count > 1)
        sw_recording_warn(samples->recording, "each event is a sample type of its own; `samples` counts those of %.*s",
                          SW_QUOTE(samples->spellings.keys.items[chosen]));
    return SW_OK;
}

static void settle_times(sw_recording *recording, int64_t clock_offset_ns)
{
    sw_table *table = &recording->tables[SW_TABLE_SAMPLES];
    int64_t *times = table->columns[SW_TIME];
    int64_t first = INT64_MAX;
    int64_t last = 0;
    for (size_t row = 0; times && row < table->rows; row++) {
        first = times[row] == SW_ABSENT ? first : SW_MIN(first, times[row]);
        last = SW_MAX(last, times[row]);
    }
    if (first > last)
        return;
    for (size_t row = 0; row < table->rows; row++)
        times[row] -= times[row] == SW_ABSENT ? 0 : first;
    recording->duration_ns = last - first + SW_MIN(recording->period, SW_MINUTE);
    recording->attributes = sw_with_integer(recording, recording->attributes, "clock_start_ns", first);
    if (clock_offset_ns != SW_ABSENT)
        recording->start_ns = (int64_t)((uint64_t)first + (uint64_t)clock_offset_ns);
}

sw_status sw_perf_samples_finish(sw_perf_samples *samples, const sw_upload_options *options, int64_t clock_offset_ns,
                                 sw_error *error)
{
    sw_recording *recording = samples->recording;
    SW_TRY(count_samples(samples, error));
    if (!recording->period && options->rate_hz > 0)
        recording->period = (int64_t)SW_MIN((double)SW_SECOND / options->rate_hz + 0.5, (double)SW_DAY);
    if (recording->period) {
        recording->layout.period_type = sw_text("cpu");
        recording->layout.period_unit = sw_text("nanoseconds");
    }
    settle_times(recording, clock_offset_ns);
    return SW_OK;
}

void sw_perf_samples_free(sw_perf_samples *samples)
{
    sw_key_set_free(&samples->spellings);
    SW_VEC_FREE(&samples->events);
    SW_VEC_FREE(&samples->row_events);
    sw_key_set_free(&samples->thread_keys);
    SW_VEC_FREE(&samples->threads);
    sw_id_map_free(&samples->processes);
}
