/* The events of a JFR file become one recording. Each chunk is passed over twice: for the settings, which may follow
 * the samples that they govern, and then for the rest. Events of other types are stepped over unread, so the
 * environment, properties and process list that the JDK records never reach the store. */
#include "formats/jfr/jfr.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "formats/common/sampled_time.h"
#include "formats/common/trace_context.h"
#include "formats/common/words.h"
#include "formats/jfr/contexts.h"
#include "formats/jfr/symbols.h"
#include "formats/jfr/types.h"

#define USUAL_CPU_PERIOD (10 * SW_MILLISECOND)
#define USUAL_WALL_PERIOD (50 * SW_MILLISECOND)
#define PERIOD_TEXT_SIZE 32
#define HOLDER_TEXT_SIZE 160

typedef enum {
    UNWANTED,
    SETTING,
    EXECUTION_SAMPLE,
    CPU_TIME_SAMPLE,
    WALL_CLOCK_SAMPLE,
    NATIVE_METHOD_SAMPLE,
    IN_NEW_TLAB,
    OUTSIDE_TLAB,
    ALLOCATION_SAMPLE,
    MALLOC,
    LIVE_OBJECT,
    MONITOR_ENTER,
    THREAD_PARK,
    GC_PAUSE,
    GARBAGE_COLLECTION,
    CPU_TIME_SAMPLES_LOST,
    DATA_LOSS,
    MEANINGS,
} meaning;

static const char *const event_names[MEANINGS] = {
    [SETTING] = "jdk.ActiveSetting",
    [EXECUTION_SAMPLE] = "jdk.ExecutionSample",
    [CPU_TIME_SAMPLE] = "jdk.CPUTimeSample",
    [WALL_CLOCK_SAMPLE] = "profiler.WallClockSample",
    [NATIVE_METHOD_SAMPLE] = "jdk.NativeMethodSample",
    [IN_NEW_TLAB] = "jdk.ObjectAllocationInNewTLAB",
    [OUTSIDE_TLAB] = "jdk.ObjectAllocationOutsideTLAB",
    [ALLOCATION_SAMPLE] = "jdk.ObjectAllocationSample",
    [MALLOC] = "profiler.Malloc",
    [LIVE_OBJECT] = "profiler.LiveObject",
    [MONITOR_ENTER] = "jdk.JavaMonitorEnter",
    [THREAD_PARK] = "jdk.ThreadPark",
    [GC_PAUSE] = "jdk.GCPhasePause",
    [GARBAGE_COLLECTION] = "jdk.GarbageCollection",
    [CPU_TIME_SAMPLES_LOST] = "jdk.CPUTimeSamplesLost",
    [DATA_LOSS] = "jdk.DataLoss",
};

typedef struct {
    sw_recording *recording;
    sw_error *error;
    sw_jfr_chunk chunk;
    sw_jfr_symbols symbols;
    sw_jfr_contexts contexts;
    int64_t chunk_offset_ns;
    bool chunk_has[MEANINGS];
    sw_jfr_record event; /* the one being read */

    /* Settings hold until a later chunk changes them. A period of 0 was not stated. */
    sw_id engine; /* async-profiler's `event` */
    bool counts_wall;
    bool counts_other; /* neither CPU nor wall time */
    int64_t given_period_ns;
    int64_t stated_period_ns;
    int64_t wall_period_ns;
    bool has_wall_setting;
} reader;

static uint64_t number(const reader *in, sw_jfr_role role)
{
    return sw_jfr_number(&in->chunk, in->event.values[role]);
}

static sw_slice string(const reader *in, sw_id id)
{
    return sw_symbols_string(&in->recording->interner.symbols, id);
}

static sw_id text(reader *in, sw_jfr_role role)
{
    return sw_jfr_text(&in->symbols, in->event.values[role]);
}

static inline bool text_is(reader *in, sw_jfr_role role, const char *expected)
{
    return sw_slice_is(string(in, text(in, role)), expected);
}

/* "20 ms" from the JDK, or bare nanoseconds from async-profiler. 0 for anything else, such as "everyChunk". */
static int64_t parse_period(sw_slice value)
{
    uint8_t joined[PERIOD_TEXT_SIZE];
    size_t size = 0;
    for (size_t i = 0; value.size <= sizeof joined && i < value.size; i++) {
        if (value.data[i] != ' ')
            joined[size++] = value.data[i];
    }
    sw_error ignored;
    int64_t period_ns = 0;
    if (size == 0 ||
        (sw_parse_integer(sw_slice_of(joined, size), INT64_MIN, INT64_MAX, &period_ns, &ignored) != SW_OK &&
         sw_parse_duration(sw_slice_of(joined, size), &period_ns, &ignored) != SW_OK))
        return 0;
    return period_ns > 0 && period_ns <= SW_DAY ? period_ns : 0;
}

/* async-profiler writes 0 for its usual period, and a negative one or none if it takes no wall samples. */
static void take_wall_setting(reader *in)
{
    in->wall_period_ns = parse_period(string(in, text(in, SW_JFR_VALUE)));
    in->has_wall_setting = in->wall_period_ns || text_is(in, SW_JFR_VALUE, "0");
}

static int64_t wall_period(const reader *in)
{
    return in->wall_period_ns ? in->wall_period_ns : USUAL_WALL_PERIOD;
}

static void take_engine(reader *in)
{
    static const char *const clocks[] = {"cpu", "itimer", "ctimer", "cpu-clock", "wall"};
    in->engine = text(in, SW_JFR_VALUE);
    in->counts_wall = sw_slice_is(string(in, in->engine), "wall");
    in->counts_other = in->engine && !sw_is_one_of(string(in, in->engine), clocks, SW_COUNT(clocks));
}

static sw_status take_setting(reader *in, meaning kind)
{
    (void)kind;
    const sw_jfr_type *governed = sw_jfr_find_type(&in->chunk, number(in, SW_JFR_ID));
    bool of_samples = governed && governed->meaning == EXECUTION_SAMPLE;
    if (text_is(in, SW_JFR_NAME, "event"))
        take_engine(in);
    else if (text_is(in, SW_JFR_NAME, "wall"))
        take_wall_setting(in);
    else if (of_samples && (text_is(in, SW_JFR_NAME, "period") || text_is(in, SW_JFR_NAME, "interval")))
        in->stated_period_ns = parse_period(string(in, text(in, SW_JFR_VALUE)));
    return SW_OK;
}

/* What an execution sample stands for; 0 if async-profiler counted something else, such as cache misses. */
static int64_t sample_period(reader *in)
{
    if (in->given_period_ns)
        return in->given_period_ns;
    if (in->counts_wall)
        return in->stated_period_ns ? in->stated_period_ns : wall_period(in);
    if (in->counts_other)
        return 0;
    if (!in->engine && !in->stated_period_ns)
        sw_recording_warn(in->recording, "the file states no sampling period, so 10 ms was assumed; rate=HZ gives it");
    return in->stated_period_ns ? in->stated_period_ns : USUAL_CPU_PERIOD;
}

static sw_status to_nanoseconds(const reader *in, uint64_t ticks, int64_t base_ns, int64_t *time_ns)
{
    __int128 scaled = (int64_t)ticks;
    if (in->chunk.ticks_per_second != SW_SECOND)
        scaled = scaled * SW_SECOND / in->chunk.ticks_per_second;
    scaled += base_ns;
    if (scaled < -SW_OFFSET_MAX || scaled > SW_OFFSET_MAX)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "its time or duration is out of range");
    *time_ns = (int64_t)scaled;
    return SW_OK;
}

static sw_status begin_row(reader *in, sw_row *row)
{
    row->cells[SW_TRACK] = sw_jfr_track(&in->symbols, in->event.values[SW_JFR_THREAD]);
    if (!in->event.values[SW_JFR_START_TIME].field)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it has no startTime");
    return to_nanoseconds(in, number(in, SW_JFR_START_TIME) - in->chunk.start_ticks, in->chunk_offset_ns,
                          &row->cells[SW_TIME]);
}

static sw_id with_text(reader *in, sw_id list, const char *key, sw_id value)
{
    if (!value)
        return list;
    return sw_recording_text_attribute(in->recording, list, sw_recording_string(in->recording, sw_text(key)), value);
}

static sw_id context_attributes(reader *in)
{
    uint64_t context = number(in, SW_JFR_CONTEXT_ID);
    uint64_t span_name = number(in, SW_JFR_SPAN_NAME);
    sw_id list = context ? sw_id_map_get(&in->contexts.attributes, context) : 0;
    list = with_text(in, list, "span_name", span_name ? sw_id_map_get(&in->contexts.strings, span_name) : 0);
    sw_trace_context trace = {number(in, SW_JFR_TRACE_ID_HIGH), number(in, SW_JFR_TRACE_ID_LOW),
                              number(in, SW_JFR_SPAN_ID)};
    return sw_trace_context_attributes(in->recording, list, trace);
}

static void weigh_execution_sample(reader *in, int64_t *cells)
{
    int64_t period_ns = sample_period(in);
    cells[SW_JFR_SAMPLE_COUNT] = 1;
    /* Unless async-profiler batches wall samples, they differ from CPU samples only in stating the thread's state. */
    if (in->has_wall_setting && !in->chunk_has[WALL_CLOCK_SAMPLE] &&
        (text_is(in, SW_JFR_STATE, "STATE_SLEEPING") || text_is(in, SW_JFR_STATE, "STATE_RUNNABLE")))
        cells[SW_JFR_WALL] = wall_period(in);
    if (period_ns == 0)
        return;
    in->recording->period = period_ns;
    /* async-profiler's CPU samples may have STATE_DEFAULT, so it is not enough to look for STATE_RUNNABLE. */
    if (!text_is(in, SW_JFR_STATE, "STATE_SLEEPING"))
        cells[SW_JFR_CPU] = period_ns;
    if (in->counts_wall)
        cells[SW_JFR_WALL] = period_ns;
}

/* Each states its own period, which is longer where the timer overran. One whose stack walk failed has no stack. */
static sw_status weigh_cpu_time_sample(reader *in, int64_t *cells)
{
    int64_t period_ns = 0;
    SW_TRY(to_nanoseconds(in, number(in, SW_JFR_SAMPLING_PERIOD), 0, &period_ns));
    if (period_ns < 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "its sampling period is negative");
    /* The JVM turned nanoseconds into ticks, and rounded down. */
    period_ns = (period_ns + SW_MICROSECOND / 2) / SW_MICROSECOND * SW_MICROSECOND;
    cells[SW_JFR_SAMPLE_COUNT] = 1;
    cells[SW_JFR_CPU] = period_ns;
    if (period_ns && (!in->recording->period || period_ns < in->recording->period))
        in->recording->period = period_ns;
    return SW_OK;
}

/* One event stands for all the samples of a thread that stayed where it was. */
static sw_status weigh_wall_clock_sample(reader *in, int64_t *cells)
{
    bool is_only_clock = in->counts_wall;
    int64_t period_ns = is_only_clock ? sample_period(in) : wall_period(in);
    uint64_t count = number(in, SW_JFR_SAMPLES);
    if (__builtin_mul_overflow(count, period_ns, &cells[SW_JFR_WALL]))
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "its count of samples is out of range");
    if (!is_only_clock)
        return SW_OK;
    in->recording->period = period_ns;
    cells[SW_JFR_SAMPLE_COUNT] = (int64_t)count;
    if (text_is(in, SW_JFR_STATE, "STATE_RUNNABLE"))
        cells[SW_JFR_CPU] = cells[SW_JFR_WALL];
    return SW_OK;
}

static sw_status weigh_allocation(reader *in, meaning kind, int64_t *cells)
{
    static const size_t columns[MEANINGS] = {[IN_NEW_TLAB] = SW_JFR_IN_NEW_TLAB,
                                             [OUTSIDE_TLAB] = SW_JFR_OUTSIDE_TLAB,
                                             [ALLOCATION_SAMPLE] = SW_JFR_ALLOCATION_SAMPLES,
                                             [MALLOC] = SW_JFR_MALLOCS};
    uint64_t bytes = number(in, kind == IN_NEW_TLAB ? SW_JFR_TLAB_SIZE : SW_JFR_SIZE);
    if (bytes > INT64_MAX)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "its size is negative");
    cells[columns[kind]] = 1;
    cells[columns[kind] + 1] = (int64_t)bytes;
    /* The JDK can record the same allocations both ways at once. */
    bool has_tlab_events = in->chunk_has[IN_NEW_TLAB] || in->chunk_has[OUTSIDE_TLAB];
    if (kind != MALLOC && (kind != ALLOCATION_SAMPLE || !has_tlab_events))
        cells[SW_JFR_ALLOCATED] = (int64_t)bytes;
    cells[SW_ATTRIBUTES] = with_text(in, (sw_id)cells[SW_ATTRIBUTES], "object_class", text(in, SW_JFR_CLASS));
    return SW_OK;
}

/* JFR knows which thread held a monitor, but not in which method. */
static sw_id describe_holder(reader *in, sw_id track)
{
    sw_id name = track ? sw_table_ref(&in->recording->tables[SW_TABLE_TRACKS], SW_NAME, track - 1) : 0;
    if (!name)
        return 0;
    char described[HOLDER_TEXT_SIZE];
    snprintf(described, sizeof described, "(thread %.*s)", SW_QUOTE(string(in, name)));
    return sw_recording_string(in->recording, sw_text(described));
}

static void add_wait(reader *in, const int64_t *sample, int64_t duration_ns)
{
    sw_row wait = sw_row_blank(SW_TABLE_WAITS);
    wait.cells[SW_TIME] = sample[SW_TIME];
    wait.cells[SW_DURATION] = duration_ns;
    wait.cells[SW_TRACK] = sample[SW_TRACK];
    wait.cells[SW_ATTRIBUTES] = sample[SW_ATTRIBUTES];
    wait.cells[SW_NAME] = text(in, SW_JFR_CLASS);
    wait.cells[SW_WAIT_ID] = (int64_t)in->recording->tables[SW_TABLE_WAITS].rows + 1;
    wait.cells[SW_WAIT_WAITER_STACK] = sample[SW_SAMPLE_STACK];
    wait.cells[SW_WAIT_HOLDER_TRACK] = sw_jfr_track(&in->symbols, in->event.values[SW_JFR_PREVIOUS_OWNER]);
    if (!sw_recording_failed(in->recording))
        wait.cells[SW_WAIT_HOLDER_METHOD] = describe_holder(in, (sw_id)wait.cells[SW_WAIT_HOLDER_TRACK]);
    sw_recording_add(in->recording, &wait);
}

/* Idle workers park all the time, on conditions and queues, and that is not contention. */
static bool parks_on_lock(reader *in)
{
    sw_slice blocker = string(in, text(in, SW_JFR_CLASS));
    return sw_slice_starts_with(blocker, "java/util/concurrent/locks/Reentrant") ||
           sw_slice_is(blocker, "java/util/concurrent/locks/StampedLock");
}

static sw_status weigh_wait(reader *in, meaning kind, int64_t *cells)
{
    int64_t duration_ns = 0;
    SW_TRY(to_nanoseconds(in, number(in, SW_JFR_DURATION), 0, &duration_ns));
    size_t column = kind == MONITOR_ENTER ? SW_JFR_CONTENTIONS : SW_JFR_PARKS;
    cells[column] = 1;
    cells[column + 1] = SW_MAX(duration_ns, 0);
    if (kind == MONITOR_ENTER || parks_on_lock(in))
        add_wait(in, cells, duration_ns);
    return SW_OK;
}

static sw_status add_sample(reader *in, meaning kind)
{
    sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
    SW_TRY(begin_row(in, &sample));
    sample.cells[SW_SAMPLE_STACK] = sw_jfr_stack(&in->symbols, in->event.values[SW_JFR_STACK_TRACE]);
    sample.cells[SW_ATTRIBUTES] = context_attributes(in);
    if (kind == EXECUTION_SAMPLE)
        weigh_execution_sample(in, sample.cells);
    else if (kind == CPU_TIME_SAMPLE)
        SW_TRY(weigh_cpu_time_sample(in, sample.cells));
    else if (kind == WALL_CLOCK_SAMPLE)
        SW_TRY(weigh_wall_clock_sample(in, sample.cells));
    else if (kind == NATIVE_METHOD_SAMPLE || kind == LIVE_OBJECT)
        sample.cells[kind == LIVE_OBJECT ? SW_JFR_LIVE_OBJECTS : SW_JFR_NATIVE_SAMPLE_COUNT] = 1;
    else if (kind == MONITOR_ENTER || kind == THREAD_PARK)
        SW_TRY(weigh_wait(in, kind, sample.cells));
    else
        SW_TRY(weigh_allocation(in, kind, sample.cells));
    sw_recording_add(in->recording, &sample);
    return SW_OK;
}

/* A collection sums up its pauses, so it is used only where they were not recorded themselves. */
static sw_status add_pause(reader *in, meaning kind)
{
    if (kind == GARBAGE_COLLECTION && in->chunk_has[GC_PAUSE])
        return SW_OK;
    sw_row pause = sw_row_blank(SW_TABLE_PAUSES);
    SW_TRY(begin_row(in, &pause));
    SW_TRY(to_nanoseconds(in, number(in, kind == GC_PAUSE ? SW_JFR_DURATION : SW_JFR_SUM_OF_PAUSES), 0,
                          &pause.cells[SW_DURATION]));
    pause.cells[SW_NAME] = text(in, SW_JFR_NAME);
    sw_recording_add(in->recording, &pause);
    return SW_OK;
}

static sw_status count_lost_samples(reader *in)
{
    int64_t *dropped = &in->recording->losses.dropped_samples;
    uint64_t count = number(in, SW_JFR_SAMPLES);
    if (count > INT32_MAX || __builtin_add_overflow(*dropped, count, dropped))
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "its count of samples is out of range");
    if (count)
        sw_recording_warn(in->recording, "the JVM lost some of its CPU time samples, so `cpu` is too low");
    return SW_OK;
}

static sw_status take_event(reader *in, meaning kind)
{
    if (kind == GC_PAUSE || kind == GARBAGE_COLLECTION)
        return add_pause(in, kind);
    if (kind == CPU_TIME_SAMPLES_LOST)
        return count_lost_samples(in);
    /* The JDK's two samplers can run at once, and measure the same time. */
    if (kind == EXECUTION_SAMPLE && in->chunk_has[CPU_TIME_SAMPLE])
        return SW_OK;
    if (kind != DATA_LOSS)
        return add_sample(in, kind);
    in->recording->losses.dropped_other++;
    sw_recording_warn(in->recording, "the JVM's buffers overflowed, so the file lacks some events");
    return SW_OK;
}

static sw_status read_events(reader *in, meaning first, meaning last, sw_status (*take)(reader *, meaning))
{
    const sw_jfr_type *type = NULL;
    uint64_t type_id = 0;
    for (sw_jfr_event event = {0}; sw_jfr_next_event(&in->chunk, &event); type_id = event.type_id) {
        if (!type || event.type_id != type_id)
            type = sw_jfr_find_type(&in->chunk, event.type_id);
        meaning kind = type ? (meaning)type->meaning : UNWANTED;
        in->chunk_has[kind] = true;
        if (kind < first || kind > last)
            continue;
        sw_jfr_read(&in->chunk, type, &event.fields, &in->event);
        sw_status status = event.fields.failed
                               ? SW_FAIL(in->error, SW_ERR_MALFORMED, "it is cut short, or does not match its type")
                               : take(in, kind);
        if (sw_recording_failed(in->recording))
            return SW_FAIL_MEMORY(in->error);
        if (status != SW_OK || (status = in->symbols.status) != SW_OK) {
            sw_error_locate(in->error, "the %s at byte %zu", event_names[kind], event.offset);
            return status;
        }
    }
    return SW_OK;
}

static sw_status place_chunk(reader *in)
{
    sw_recording *recording = in->recording;
    if (recording->start_ns == SW_ABSENT)
        recording->start_ns = in->chunk.start_ns;
    in->chunk_offset_ns = in->chunk.start_ns - recording->start_ns;
    if (in->chunk_offset_ns < -SW_OFFSET_MAX || in->chunk_offset_ns > SW_OFFSET_MAX)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it starts decades from the first chunk");
    if (in->chunk.duration_ns > 0 && in->chunk.duration_ns <= SW_OFFSET_MAX)
        recording->duration_ns =
            SW_MAX(sw_or_zero(recording->duration_ns), in->chunk_offset_ns + in->chunk.duration_ns);
    return SW_OK;
}

static sw_status read_chunk(reader *in, sw_slice bytes)
{
    SW_TRY(sw_jfr_chunk_open(&in->chunk, bytes, in->error));
    SW_TRY(place_chunk(in));
    for (size_t i = 0; i < in->chunk.types.count; i++) {
        sw_jfr_type *type = &in->chunk.types.items[i];
        for (meaning kind = SETTING; kind < MEANINGS; kind++)
            type->meaning = sw_slice_is(type->name, event_names[kind]) ? kind : type->meaning;
    }
    memset(in->chunk_has, 0, sizeof in->chunk_has);
    SW_TRY(read_events(in, SETTING, SETTING, take_setting));
    return read_events(in, EXECUTION_SAMPLE, DATA_LOSS, take_event);
}

static sw_status read_chunks(reader *in, sw_slice input)
{
    for (size_t offset = 0, count = 1; offset < input.size; count++) {
        sw_status status = read_chunk(in, sw_slice_after(input, offset));
        size_t size = in->chunk.bytes.size;
        sw_jfr_chunk_free(&in->chunk);
        SW_TRY_AT(status, in->error, "chunk %zu, from byte %zu", count, offset);
        offset += size;
    }

    sw_recording *recording = in->recording;
    recording->attributes = with_text(in, 0, SW_JFR_EVENT_ATTRIBUTE, in->engine);
    /* Without a period's type no `cpu` is derived from samples that were all asleep. */
    if (recording->period && recording->tables[SW_TABLE_SAMPLES].columns[in->counts_wall ? SW_JFR_WALL : SW_JFR_CPU])
        recording->layout.period_type = sw_text(in->counts_wall ? "wall" : "cpu");
    if (recording->period)
        recording->layout.period_unit = sw_text("nanoseconds");
    return sw_jfr_types_settle(recording, in->error);
}

static sw_status read_jfr(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    reader in = {.recording = recording, .error = error};
    if (options->rate_hz != 0)
        SW_TRY(sw_period_of_rate(options->rate_hz, &in.given_period_ns, error));
    in.symbols = (sw_jfr_symbols){.recording = recording,
                                  .chunk = &in.chunk,
                                  .error = error,
                                  .name_bytes_left = input.size * SW_JFR_NAME_BYTES_PER_INPUT_BYTE};
    sw_status status = sw_jfr_contexts_read(&in.contexts, options->contexts, recording, error);
    if (status == SW_OK)
        status = read_chunks(&in, input);
    sw_jfr_contexts_free(&in.contexts);
    sw_jfr_symbols_free(&in.symbols);
    return status;
}

const sw_format sw_format_jfr = {.name = "jfr", .recognises = sw_jfr_starts_chunk, .read = read_jfr};
