#include "formats/perfetto/ftrace.h"

enum {
    BUNDLE_CPU = 1,
    BUNDLE_EVENTS,
    BUNDLE_LOST_EVENTS,
    BUNDLE_COMPACT,
    BUNDLE_CLOCK,
    BUNDLE_CLOCK_READING,
    BUNDLE_BOOT_READING,
    BUNDLE_LAST_READ = 9,
    BUNDLE_PREVIOUS_END
};
enum {
    EVENT_TIME = 1,
    EVENT_TID,
    EVENT_PRINT,
    EVENT_SWITCH,
    EVENT_WAKEUP = 17,
    EVENT_BLOCKED_REASON,
    EVENT_WAKING = 20,
    EVENT_NEW_TASK = 235,
    EVENT_RENAME
};
enum {
    PRINT_TEXT = 2
};
enum {
    SWITCH_FROM_NAME = 1,
    SWITCH_FROM,
    SWITCH_STATE = 4,
    SWITCH_TO_NAME,
    SWITCH_TO
};
enum {
    WAKING_TID = 2
};
enum {
    BLOCKED_TID = 1,
    BLOCKED_FUNCTION
};
enum {
    TASK_TID = 1,
    NEW_TASK_NAME,
    RENAME_NAME
};
enum {
    COMPACT_SWITCH_STEPS = 1,
    COMPACT_SWITCH_STATES,
    COMPACT_SWITCH_TIDS,
    COMPACT_NAMES = 5,
    COMPACT_SWITCH_NAMES,
    COMPACT_WAKING_STEPS,
    COMPACT_WAKING_TIDS
};
enum {
    STATS_KEEPS_EARLIER_EVENTS = 8
};

#define FTRACE_CLOCK_MONOTONIC_RAW 4
#define MONOTONIC_RAW 5

typedef struct {
    sw_perfetto *in;
    sw_ftrace *ftrace;
    uint32_t clock;
    int64_t offset_ns; /* from the bundle's own clock to that one */
} bundle_reader;

static int64_t time_of(const bundle_reader *reader, uint64_t reading)
{
    return sw_clocks_convert(&reader->in->clocks, 0, reader->clock, reading + (uint64_t)reader->offset_ns);
}

static void add_change(const bundle_reader *reader, int64_t time_ns, uint64_t tid, uint32_t state)
{
    sw_thread_change change = {.time_ns = time_ns, .tid = (uint32_t)tid, .state = state};
    if (tid && time_ns != SW_ABSENT)
        sw_perfetto_allocated(reader->in, SW_VEC_PUSH(&reader->ftrace->changes, change));
}

static void rename_in(const bundle_reader *reader, int64_t time_ns, const sw_fields *fields, unsigned tid,
                      unsigned name)
{
    sw_tasks_rename(&reader->in->tasks, (uint32_t)sw_fields_number(fields, tid), time_ns,
                    sw_fields_bytes(fields, name));
}

static void read_content(const bundle_reader *reader, const sw_wire_field *content, int64_t time_ns, uint32_t tid)
{
    sw_perfetto *in = reader->in;
    sw_fields fields;
    if (!sw_perfetto_reach(in, time_ns) || !sw_perfetto_fields(in, &fields, content->bytes))
        return;
    if (content->number == EVENT_PRINT) {
        sw_slice text = sw_fields_bytes(&fields, PRINT_TEXT);
        sw_atrace_line line = {.time_ns = time_ns, .text = text.data, .size = (uint32_t)text.size, .tid = tid};
        sw_perfetto_allocated(in, SW_VEC_PUSH(&reader->ftrace->lines, line));
    } else if (content->number == EVENT_SWITCH) {
        add_change(reader, time_ns, sw_fields_number(&fields, SWITCH_FROM),
                   sw_thread_state_of(sw_fields_number(&fields, SWITCH_STATE)));
        add_change(reader, time_ns, sw_fields_number(&fields, SWITCH_TO), SW_THREAD_RUNNING);
        rename_in(reader, time_ns, &fields, SWITCH_FROM, SWITCH_FROM_NAME);
        rename_in(reader, time_ns, &fields, SWITCH_TO, SWITCH_TO_NAME);
    } else if (content->number == EVENT_WAKING || content->number == EVENT_WAKEUP) {
        add_change(reader, time_ns, sw_fields_number(&fields, WAKING_TID), SW_THREAD_WOKEN);
    } else if (content->number == EVENT_BLOCKED_REASON) {
        uint64_t symbol = sw_fields_number(&fields, BLOCKED_FUNCTION);
        sw_id function = reader->ftrace->has_symbols ? sw_perfetto_interned(in, SW_INTERNED_KERNEL_SYMBOL, symbol) : 0;
        if (function)
            add_change(reader, time_ns, sw_fields_number(&fields, BLOCKED_TID), SW_THREAD_BLOCKED_IN + function);
    } else {
        rename_in(reader, time_ns, &fields, TASK_TID, content->number == EVENT_RENAME ? RENAME_NAME : NEW_TASK_NAME);
    }
}

static bool is_read(uint64_t kind)
{
    return kind == EVENT_PRINT || kind == EVENT_SWITCH || kind == EVENT_WAKEUP || kind == EVENT_BLOCKED_REASON ||
           kind == EVENT_WAKING || kind == EVENT_NEW_TASK || kind == EVENT_RENAME;
}

static void read_event(const bundle_reader *reader, sw_slice event)
{
    uint64_t reading = 0;
    uint64_t tid = 0;
    sw_wire_field content = {0};
    sw_cursor at = sw_cursor_over(event);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.type == SW_WIRE_BYTES)
            content = field;
        else if (field.number == EVENT_TIME)
            reading = field.value;
        else if (field.number == EVENT_TID)
            tid = field.value;
    }
    if (at.failed)
        sw_perfetto_count_damaged(reader->in);
    else if (is_read(content.number))
        read_content(reader, &content, time_of(reader, reading), (uint32_t)tid);
    else
        reader->ftrace->unread++;
}

/* The scheduler's events as columns, with each time as a step. The thread that leaves is the one that came last. */
static void read_compact(const bundle_reader *reader, sw_slice compact, uint32_t *running)
{
    sw_ftrace *ftrace = reader->ftrace;
    ftrace->names.count = 0;
    SW_REPEATED_EACH(name, compact, COMPACT_NAMES)
    sw_perfetto_allocated(reader->in, SW_VEC_PUSH(&ftrace->names, name));
    sw_numbers steps = sw_numbers_of(compact, COMPACT_SWITCH_STEPS);
    sw_numbers states = sw_numbers_of(compact, COMPACT_SWITCH_STATES);
    sw_numbers tids = sw_numbers_of(compact, COMPACT_SWITCH_TIDS);
    sw_numbers names = sw_numbers_of(compact, COMPACT_SWITCH_NAMES);
    for (uint64_t reading = 0, step, state, tid, name;
         sw_numbers_next(&steps, &step) && sw_numbers_next(&states, &state) && sw_numbers_next(&tids, &tid);) {
        reading += step;
        int64_t time_ns = time_of(reader, reading);
        sw_perfetto_reach(reader->in, time_ns);
        add_change(reader, time_ns, *running, sw_thread_state_of(state));
        add_change(reader, time_ns, tid, SW_THREAD_RUNNING);
        *running = (uint32_t)tid;
        if (sw_numbers_next(&names, &name) && name < ftrace->names.count)
            sw_tasks_rename(&reader->in->tasks, (uint32_t)tid, time_ns, ftrace->names.items[name]);
    }
    steps = sw_numbers_of(compact, COMPACT_WAKING_STEPS);
    tids = sw_numbers_of(compact, COMPACT_WAKING_TIDS);
    for (uint64_t reading = 0, step, tid; sw_numbers_next(&steps, &step) && sw_numbers_next(&tids, &tid);) {
        reading += step;
        add_change(reader, time_of(reader, reading), tid, SW_THREAD_WOKEN);
    }
}

void sw_ftrace_read_bundle(sw_perfetto *in, sw_ftrace *ftrace, const sw_packet *packet)
{
    sw_slice bundle = packet->content;
    ftrace->has_symbols |= packet->interned.size > 0;
    sw_fields fields;
    sw_perfetto_fields(in, &fields, bundle);
    sw_ftrace_cpu *cpu = SW_KEYED_TABLE_AT(&ftrace->cpus, sw_fields_number(&fields, BUNDLE_CPU));
    if (!sw_perfetto_allocated(in, cpu != NULL))
        return;
    bundle_reader reader = {.in = in, .ftrace = ftrace, .clock = SW_CLOCK_BOOTTIME};
    if (sw_fields_number(&fields, BUNDLE_CLOCK) == FTRACE_CLOCK_MONOTONIC_RAW)
        reader.clock = MONOTONIC_RAW;
    else if (sw_fields_number(&fields, BUNDLE_CLOCK))
        reader.offset_ns =
            (int64_t)(sw_fields_number(&fields, BUNDLE_BOOT_READING) - sw_fields_number(&fields, BUNDLE_CLOCK_READING));
    uint64_t previous_end =
        SW_MAX(sw_fields_number(&fields, BUNDLE_PREVIOUS_END), sw_fields_number(&fields, BUNDLE_LAST_READ));
    if (!cpu->is_seen && previous_end)
        ftrace->whole_from_ns = SW_MAX(ftrace->whole_from_ns, time_of(&reader, previous_end));
    cpu->is_seen = true;
    if (sw_fields_number(&fields, BUNDLE_LOST_EVENTS)) {
        cpu->running = 0;
        in->trace.recording->losses.dropped_other++;
        sw_recording_warn(in->trace.recording,
                          "the kernel lost events, so slices near then may be wrong; raise ftrace's buffer_size_kb");
    }
    SW_REPEATED_EACH(event, bundle, BUNDLE_EVENTS)
    read_event(&reader, event);
    read_compact(&reader, sw_fields_bytes(&fields, BUNDLE_COMPACT), &cpu->running);
}

void sw_ftrace_read_stats(sw_ftrace *ftrace, sw_slice stats)
{
    sw_fields fields;
    sw_fields_read(&fields, stats);
    ftrace->keeps_earlier_events |= sw_fields_number(&fields, STATS_KEEPS_EARLIER_EVENTS) != 0;
}

void sw_ftrace_finish(sw_perfetto *in, sw_ftrace *ftrace)
{
    if (ftrace->unread)
        SW_RECORDING_SKIPPED(in->trace.recording, ftrace->unread,
                             "%zu kernel events were not read: only atrace's and the scheduler's are", ftrace->unread);
    sw_atrace_finish(in, &ftrace->lines,
                     ftrace->keeps_earlier_events ? ftrace->whole_from_ns
                                                  : SW_MAX(ftrace->whole_from_ns, in->started_ns));
    SW_KEYED_TABLE_FREE(&ftrace->cpus);
    SW_VEC_FREE(&ftrace->names);
}
