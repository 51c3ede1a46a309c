#include "formats/perfetto/samples.h"

enum {
    DEFAULTS_OF_SAMPLES = 12,
    DEFAULTS_TIMEBASE = 1
};
enum {
    TIMEBASE_PERIOD = 1,
    TIMEBASE_FREQUENCY,
    TIMEBASE_TRACEPOINT,
    TIMEBASE_COUNTER,
    TIMEBASE_RAW_EVENT
};
enum {
    PERF_PID = 2,
    PERF_TID,
    PERF_CALLSTACK,
    PERF_UNWIND_ERROR = 16,
    PERF_LOST,
    PERF_SKIPPED,
    PERF_PRODUCER_EVENT
};
enum {
    SKIPPED_AS_OUT_OF_SCOPE = 4
};
enum {
    CHROME_CALLSTACKS = 1,
    CHROME_STEPS_US
};

/* The sample type for each of perf's counters. The first is the default, cpu-clock. */
static const char *const counter_types[] = {[0] = "cpu",
                                            [1] = "cpu",
                                            [2] = "page_faults",
                                            [3] = "cpu",
                                            [4] = "context_switches",
                                            [5] = "cpu_migrations",
                                            [6] = "minor_faults",
                                            [7] = "major_faults",
                                            [10] = "cycles",
                                            [11] = "instructions",
                                            [12] = "cache_references",
                                            [13] = "cache_misses",
                                            [14] = "branches",
                                            [15] = "branch_misses"};

void sw_samples_read_defaults(sw_perfetto *in, sw_slice defaults)
{
    sw_sequence *sequence = in->sequence;
    sequence->sample_event = NULL;
    sequence->sample_period = 0;
    sw_fields fields;
    sw_fields_read(&fields, defaults);
    sw_fields_read(&fields, sw_fields_bytes(&fields, DEFAULTS_OF_SAMPLES));
    if (!sw_fields_has_bytes(&fields, DEFAULTS_TIMEBASE))
        return;
    sw_fields_read(&fields, sw_fields_bytes(&fields, DEFAULTS_TIMEBASE));
    uint64_t counter = sw_fields_number(&fields, TIMEBASE_COUNTER);
    bool is_named = counter < SW_COUNT(counter_types) && counter_types[counter] &&
                    !sw_fields_has_bytes(&fields, TIMEBASE_TRACEPOINT) &&
                    !sw_fields_has_bytes(&fields, TIMEBASE_RAW_EVENT);
    sequence->sample_event = is_named ? counter_types[counter] : "events";
    uint64_t frequency = sw_fields_number(&fields, TIMEBASE_FREQUENCY);
    sequence->sample_period = SW_MIN(sw_fields_number(&fields, TIMEBASE_PERIOD), (uint64_t)SW_OFFSET_MAX);
    if (frequency && strcmp(sequence->sample_event, "cpu") == 0)
        sequence->sample_period = (uint64_t)SW_SECOND / frequency;
}

static sw_row sample_of(sw_perfetto *in, int64_t time_ns, sw_id thread, sw_id stack)
{
    sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
    sample.cells[SW_TIME] = time_ns;
    sample.cells[SW_TRACK] = thread;
    sample.cells[SW_SAMPLE_STACK] = stack;
    sample.cells[sw_trace_sample_column(&in->trace, "samples", "count")] = 1;
    return sample;
}

static void count_dropped(sw_perfetto *in, uint64_t count)
{
    in->trace.recording->losses.dropped_samples += (int64_t)SW_MIN(count, UINT32_MAX);
    sw_recording_warn(in->trace.recording, "the profiler lost samples; sample less often, or give it larger buffers");
}

void sw_samples_read_perf(sw_perfetto *in, sw_stacks *stacks, sw_slice sample)
{
    sw_fields fields;
    if (!sw_perfetto_fields(in, &fields, sample))
        return;
    if (sw_fields_number(&fields, PERF_LOST)) {
        count_dropped(in, sw_fields_number(&fields, PERF_LOST));
    } else if (sw_fields_has_number(&fields, PERF_SKIPPED)) {
        if (sw_fields_number(&fields, PERF_SKIPPED) != SKIPPED_AS_OUT_OF_SCOPE)
            count_dropped(in, 1);
    } else if (sw_fields_has_bytes(&fields, PERF_PRODUCER_EVENT)) {
        in->trace.recording->losses.dropped_other++;
        sw_recording_warn(in->trace.recording, "the profiler stopped before the trace did");
    } else if (!sw_fields_number(&fields, PERF_CALLSTACK) && !sw_fields_has_number(&fields, PERF_UNWIND_ERROR)) {
        SW_RECORDING_SKIPPED(in->trace.recording, 1, "perf samples that only read counters were left out");
    } else if (sw_perfetto_reach(in, in->time_ns)) {
        sw_id thread = sw_tasks_thread(&in->tasks, (uint32_t)sw_fields_number(&fields, PERF_PID),
                                       (uint32_t)sw_fields_number(&fields, PERF_TID));
        sw_row row =
            sample_of(in, in->time_ns, thread, sw_stacks_find(in, stacks, sw_fields_number(&fields, PERF_CALLSTACK)));
        const char *event = in->sequence->sample_event;
        bool is_time = event && strcmp(event, "cpu") == 0;
        if (in->sequence->sample_period && event)
            row.cells[sw_trace_sample_column(&in->trace, event, is_time ? "nanoseconds" : "count")] =
                (int64_t)in->sequence->sample_period;
        if (event && !is_time)
            row.cells[SW_ATTRIBUTES] = sw_with_text(in->trace.recording, 0, "event", sw_trace_word(&in->trace, event));
        sw_recording_add(in->trace.recording, &row);
    }
}

/* Each sample's time is a step from the one before, on the monotonic clock of the sequence's thread descriptor. */
void sw_samples_read_chrome(sw_perfetto *in, sw_stacks *stacks, sw_slice samples)
{
    sw_sequence *sequence = in->sequence;
    sw_id thread = sw_tasks_thread(&in->tasks, sequence->pid, sequence->tid);
    sw_numbers callstacks = sw_numbers_of(samples, CHROME_CALLSTACKS);
    sw_numbers steps = sw_numbers_of(samples, CHROME_STEPS_US);
    int64_t time_ns = in->time_ns;
    for (uint64_t id, step_us; sw_numbers_next(&callstacks, &id);) {
        int64_t step_ns =
            sw_numbers_next(&steps, &step_us) ? sw_clock_scale((int64_t)step_us, SW_MICROSECOND) : SW_ABSENT;
        sequence->stepped_ns = sw_trace_time_add(sequence->stepped_ns, step_ns);
        time_ns = sequence->stepped_ns == SW_ABSENT
                      ? sw_trace_time_add(time_ns, step_ns)
                      : sw_clocks_convert(&in->clocks, 0, SW_CLOCK_MONOTONIC, (uint64_t)sequence->stepped_ns);
        if (!sw_perfetto_reach(in, time_ns))
            continue;
        sw_row row = sample_of(in, time_ns, thread, sw_stacks_find(in, stacks, id));
        sw_recording_add(in->trace.recording, &row);
    }
}
