/* A thread's samples. Sleeping threads are sampled too, so a sample is one interval of wall time, never the time to
 * the next one, which would charge a pause to a stack. CPU time is only what threadCPUDelta measured. */
#include "base/clock.h"
#include "formats/firefox/profile.h"
#include "formats/firefox/table.h"

#define SINGLE_READINGS 4
#define JOINED_READINGS_NS (50 * SW_MILLISECOND)

enum {
    STACK,
    TIME,
    TIME_DELTA,
    WEIGHT,
    CPU_DELTA,
    EVENT_DELAY,
    RESPONSIVENESS
};
static const char *const names[] = {"stack",          "time",       "timeDeltas",    "weight",
                                    "threadCPUDelta", "eventDelay", "responsiveness"};

typedef enum {
    WEIGHS_SAMPLES,
    WEIGHS_MILLISECONDS,
    WEIGHS_BYTES
} weight_kind;

static weight_kind weight_kind_of(sw_json table)
{
    sw_json type = sw_json_get(table, "weightType");
    if (sw_json_is(type, "tracing-ms"))
        return WEIGHS_MILLISECONDS;
    if (sw_json_is(type, "bytes"))
        return WEIGHS_BYTES;
    sw_slice name = sw_json_text(type);
    if (name.size && !sw_slice_is(name, "samples"))
        sw_json_fail(type, SW_ERR_UNSUPPORTED, "the weight type \"%.*s\" is not known", SW_QUOTE(name));
    return WEIGHS_SAMPLES;
}

static int64_t time_of(const sw_firefox_profile *profile, const sw_firefox_table *rows, int64_t previous_ns)
{
    if (profile->untimed)
        return SW_ABSENT;
    if (sw_json_is_set(rows->cells[TIME_DELTA]))
        return sw_trace_time_add(sw_or_zero(previous_ns), sw_json_time(rows->cells[TIME_DELTA], SW_MILLISECOND));
    sw_firefox_table_require(rows, TIME, names[TIME]);
    return sw_trace_time_add(sw_json_time(rows->cells[TIME], SW_MILLISECOND), profile->shift_ns);
}

static void set_weight(sw_trace *trace, sw_row *sample, weight_kind kind, sw_json weight)
{
    sample->cells[SW_SAMPLE_VALUES] = kind == WEIGHS_SAMPLES ? sw_json_rounded(weight, 1) : 1;
    if (kind == WEIGHS_MILLISECONDS)
        sample->cells[sw_trace_sample_column(trace, "wall", "nanoseconds")] = sw_json_time(weight, SW_MILLISECOND);
    else if (kind == WEIGHS_BYTES)
        sample->cells[sw_trace_sample_column(trace, "bytes", "bytes")] = sw_json_rounded(weight, SW_ABSENT);
}

static void set_cpu(sw_firefox_profile *profile, sw_row *sample, sw_json delta)
{
    sw_trace *trace = &profile->trace;
    if (profile->cpu_unit_ns)
        sample->cells[sw_trace_sample_column(trace, "cpu", "nanoseconds")] = sw_json_time(delta, profile->cpu_unit_ns);
    else
        sample->cells[sw_trace_sample_column(trace, "cpu_cycles", "count")] = sw_json_rounded(delta, SW_ABSENT);
}

/* A traced stack runs until the next entry or exit. A bare root means that no script is running. */
static void end_traced_row(sw_trace *trace, sw_id row, int64_t end_ns)
{
    sw_id stack = (sw_id)sw_trace_get(trace, SW_TABLE_SAMPLES, row, SW_SAMPLE_STACK);
    int64_t start_ns = sw_trace_get(trace, SW_TABLE_SAMPLES, row, SW_TIME);
    size_t wall = sw_trace_sample_column(trace, "wall", "nanoseconds");
    if (trace->recording->interner.symbols.stacks.items[stack].parent && start_ns != SW_ABSENT && end_ns >= start_ns)
        sw_trace_set(trace, SW_TABLE_SAMPLES, row, wall, end_ns - start_ns);
}

/* A thread's latest stored event delay. */
typedef struct {
    sw_id name;
    sw_id row;
    int64_t time_ns;
    int64_t delay_ns;
    int64_t repeats; /* how many readings have equalled the one before, since one last differed */
} delay_run;

/* A quiet thread repeats one delay in every sample, and a row for each would double the profile's memory. Once a run
 * is under way, one row counts the readings of a short while. */
static void add_event_delay(sw_trace *trace, delay_run *run, sw_id thread, int64_t time_ns, int64_t delay_ns)
{
    run->repeats = run->row && delay_ns == run->delay_ns ? run->repeats + 1 : 0;
    if (run->repeats >= SINGLE_READINGS && time_ns >= run->time_ns &&
        time_ns < sw_trace_time_add(run->time_ns, JOINED_READINGS_NS)) {
        int64_t readings = sw_trace_get(trace, SW_TABLE_POINTS, run->row, SW_POINT_AMOUNT);
        sw_trace_set(trace, SW_TABLE_POINTS, run->row, SW_POINT_AMOUNT, SW_MAX(readings, 1) + 1);
        return;
    }
    run->row = sw_trace_add_gauge(trace, thread, run->name, time_ns, (double)delay_ns);
    run->time_ns = time_ns;
    run->delay_ns = delay_ns;
}

void sw_firefox_read_samples(sw_firefox_profile *profile, sw_id thread, sw_json table)
{
    sw_trace *trace = &profile->trace;
    weight_kind kind = weight_kind_of(table);
    delay_run delays = {.name = sw_trace_word(trace, "event_delay_ns")};
    sw_row blank = sw_row_blank(SW_TABLE_SAMPLES);
    blank.cells[SW_TRACK] = thread;
    int64_t time_ns = SW_ABSENT;
    sw_id previous = 0;

    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, names, SW_COUNT(names));
    while (sw_firefox_table_next(&rows)) {
        if (!rows.by_rows && !rows.cells[STACK].at)
            sw_firefox_table_require(&rows, STACK, names[STACK]);
        sw_row sample = blank;
        sample.cells[SW_TIME] = time_ns = time_of(profile, &rows, time_ns);
        sample.cells[SW_SAMPLE_STACK] = sw_firefox_id_at(&profile->stacks, rows.cells[STACK], "stackTable");
        set_weight(trace, &sample, kind, rows.cells[WEIGHT]);
        /* The first row's delta reaches back before the profile. */
        if (rows.count > 1 && sw_json_is_set(rows.cells[CPU_DELTA]))
            set_cpu(profile, &sample, rows.cells[CPU_DELTA]);
        if (profile->traces_calls && kind == WEIGHS_SAMPLES)
            end_traced_row(trace, previous, time_ns);
        previous = sw_recording_add(trace->recording, &sample);

        sw_json delay = rows.cells[rows.cells[EVENT_DELAY].at ? EVENT_DELAY : RESPONSIVENESS];
        if (sw_json_is_set(delay))
            add_event_delay(trace, &delays, thread, time_ns, sw_json_time(delay, SW_MILLISECOND));
        profile->first_sample_ns = sw_trace_earlier(profile->first_sample_ns, time_ns);
        profile->last_sample_ns = SW_MAX(profile->last_sample_ns, time_ns);
    }
}

void sw_firefox_add_allocation(sw_firefox_profile *profile, sw_id thread, int64_t time_ns, sw_id stack, sw_json bytes)
{
    sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
    sample.cells[SW_TIME] = time_ns;
    sample.cells[SW_TRACK] = thread;
    sample.cells[SW_SAMPLE_STACK] = stack;
    int64_t size = sw_json_rounded(bytes, 0);
    const char *type = size < 0 ? "freed_space" : "alloc_space";
    sample.cells[sw_trace_sample_column(&profile->trace, type, "bytes")] = size < 0 ? -size : size;
    sw_recording_add(profile->trace.recording, &sample);
}

void sw_firefox_read_allocations(sw_firefox_profile *profile, sw_id thread, sw_json table)
{
    int64_t time_ns = SW_ABSENT;
    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, names, WEIGHT + 1);
    while (sw_firefox_table_next(&rows)) {
        time_ns = time_of(profile, &rows, time_ns);
        sw_id stack = sw_firefox_id_at(&profile->stacks, rows.cells[STACK], "stackTable");
        sw_firefox_add_allocation(profile, thread, time_ns, stack, rows.cells[WEIGHT]);
    }
}
