#include "formats/perfetto/track_events.h"

#include <math.h>

#include "formats/chrome/conventions.h"

enum {
    TRACK_UUID = 1,
    TRACK_NAME,
    TRACK_PROCESS,
    TRACK_THREAD,
    TRACK_PARENT,
    TRACK_COUNTER = 8,
    TRACK_STATIC_NAME = 10,
    TRACK_ATRACE_NAME = 13
};
enum {
    COUNTER_TYPE = 1,
    COUNTER_MULTIPLIER = 4,
    COUNTER_IS_INCREMENTAL
};
enum {
    COUNTS_THREAD_TIME = 1,
    COUNTS_INSTRUCTIONS
};
/* Defaults use the same numbers. */
enum {
    TIME_STEP_US = 1,
    CPU_STEP_US,
    CATEGORY_IDS,
    LEGACY = 6,
    TYPE = 9,
    NAME_ID,
    TRACK,
    EXTRA_INTEGERS,
    TIME_US = 16,
    CPU_US,
    CATEGORIES = 22,
    NAME,
    INTEGER = 30,
    EXTRA_INTEGER_TRACKS,
    REAL = 44,
    EXTRA_REAL_TRACKS,
    EXTRA_REALS
};
/* What is not kept. */
#define BIT(number) (UINT64_C(1) << (number))
#define FLOW_FIELDS (BIT(36) | BIT(42) | BIT(47) | BIT(48))
#define CALL_STACK_FIELDS (BIT(55) | BIT(56))
#define TYPED_ARGUMENT_FIELDS                                                                                      \
    (BIT(24) | BIT(25) | BIT(26) | BIT(27) | BIT(28) | BIT(29) | BIT(32) | BIT(35) | BIT(38) | BIT(39) | BIT(40) | \
     BIT(41) | BIT(43) | BIT(49) | BIT(50))
enum {
    LEGACY_NAME_ID = 1,
    LEGACY_PHASE,
    LEGACY_DURATION_US,
    LEGACY_CPU_US,
    LEGACY_ID = 6,
    LEGACY_SCOPE,
    LEGACY_FLOW_ID,
    LEGACY_LOCAL_ID = 10,
    LEGACY_GLOBAL_ID,
    LEGACY_PID = 18,
    LEGACY_TID
};
enum {
    DEFAULTS_OF_EVENTS = 11
};

#define ANCESTORS_MAX 32
#define CATEGORIES_BYTES_MAX 1024
#define DEFAULTS_BYTES_MAX 512

struct sw_described_track {
    uint64_t parent;
    sw_id name;
    uint32_t pid;
    uint32_t tid;
    /* Found at its first event. */
    bool is_placed;
    sw_id owner; /* its thread or process */
    uint32_t timeline;
    /* For a counter. */
    uint64_t counts;
    double multiplier;
    bool is_incremental;
    uint32_t generation; /* in which it reached `total` */
    double total;
};

static sw_described_track *track_with(sw_perfetto *in, sw_track_events *events, uint64_t uuid)
{
    sw_described_track *track = SW_KEYED_TABLE_AT(&events->tracks, uuid);
    sw_perfetto_allocated(in, track != NULL);
    return track;
}

void sw_track_events_describe(sw_perfetto *in, sw_track_events *events, sw_slice descriptor)
{
    static const unsigned names[] = {TRACK_ATRACE_NAME, TRACK_STATIC_NAME, TRACK_NAME};
    sw_fields fields;
    if (!sw_perfetto_fields(in, &fields, descriptor))
        return;
    sw_described_track *track = track_with(in, events, sw_fields_number(&fields, TRACK_UUID));
    if (!track)
        return;
    if (sw_fields_has_number(&fields, TRACK_PARENT))
        track->parent = sw_fields_number(&fields, TRACK_PARENT);
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        if (sw_fields_has_bytes(&fields, names[i]))
            track->name = sw_perfetto_string(in, sw_fields_bytes(&fields, names[i]));
    }
    if (sw_fields_has_bytes(&fields, TRACK_THREAD)) {
        sw_task_description thread = sw_tasks_read_thread(&in->tasks, sw_fields_bytes(&fields, TRACK_THREAD));
        track->pid = thread.pid;
        track->tid = thread.tid;
        events->has_threads = true;
    } else if (sw_fields_has_bytes(&fields, TRACK_PROCESS)) {
        track->pid = sw_tasks_read_process(&in->tasks, sw_fields_bytes(&fields, TRACK_PROCESS)).pid;
    } else if (sw_fields_has_bytes(&fields, TRACK_COUNTER)) {
        sw_fields_read(&fields, sw_fields_bytes(&fields, TRACK_COUNTER));
        track->counts = sw_fields_number(&fields, COUNTER_TYPE);
        track->multiplier = (double)(int64_t)sw_fields_number(&fields, COUNTER_MULTIPLIER);
        track->is_incremental = sw_fields_number(&fields, COUNTER_IS_INCREMENTAL) != 0;
    }
}

void sw_track_events_adopt_thread(sw_perfetto *in, const sw_packet *packet)
{
    sw_slice descriptor = packet->content;
    if (packet->kind == SW_PACKET_TRACK) {
        sw_cursor at = sw_cursor_over(packet->content);
        if (!sw_repeated_next(&at, TRACK_THREAD, &descriptor))
            return;
    }
    sw_task_description thread = sw_tasks_read_thread(&in->tasks, descriptor);
    in->sequence->pid = thread.pid;
    in->sequence->tid = thread.tid;
    if (thread.reference_ns != SW_ABSENT || packet->kind == SW_PACKET_THREAD) {
        in->sequence->stepped_ns = sw_or_zero(thread.reference_ns);
        in->sequence->stepped_cpu_ns = sw_or_zero(thread.reference_cpu_ns);
    }
}

void sw_track_events_read_defaults(sw_perfetto *in, sw_slice defaults)
{
    sw_fields fields;
    sw_fields_read(&fields, defaults);
    sw_slice own = sw_fields_bytes(&fields, DEFAULTS_OF_EVENTS);
    sw_fields_read(&fields, own);
    in->sequence->track = sw_fields_number(&fields, TRACK);
    /* Every event reads these again. */
    in->sequence->counter_tracks = sw_slice_of(own.data, SW_MIN(own.size, DEFAULTS_BYTES_MAX));
}

/* Valid until the next track is looked up. NULL when memory runs out. */
static sw_described_track *placed_track(sw_perfetto *in, sw_track_events *events, uint64_t uuid)
{
    sw_described_track *track = track_with(in, events, uuid);
    if (!track || track->is_placed)
        return track;
    const sw_described_track *owner = track;
    for (int i = 0; i < ANCESTORS_MAX && !owner->pid && !owner->tid && owner->parent; i++) {
        uint32_t number = sw_keyed_table_probe(&events->tracks.index, owner->parent);
        if (!number || number > events->tracks.count)
            break;
        owner = &events->tracks.items[number - 1];
    }
    track->is_placed = true;
    track->owner = sw_tasks_thread(&in->tasks, owner->pid, owner->tid);
    if (track->tid && track->name)
        sw_perfetto_allocated(in, sw_id_map_set(&in->tasks.guessed_names, track->owner, track->name));
    return track;
}

static uint32_t timeline_of(sw_perfetto *in, const sw_track_events *events, sw_described_track *track, uint64_t uuid,
                            sw_id category)
{
    if (!track->timeline && track->tid) {
        track->timeline = sw_slices_thread(&in->slices, track->owner, false);
    } else if (!track->timeline) {
        sw_id name = track->name ? track->name : category;
        /* Where there are no threads, tracks stand for them. */
        sw_id lane = events->has_threads ? sw_trace_asynchronous_lane(&in->trace, track->owner, name)
                                         : sw_trace_lane(&in->trace, track->owner, name);
        track->timeline = sw_slices_lane(&in->slices, track->owner, lane, (const uint64_t[]){uuid, 0, UINT64_MAX});
    }
    return track->timeline;
}

static void add_gauge(sw_perfetto *in, sw_id track, sw_id name, int64_t time_ns, double level)
{
    if (isfinite(level))
        sw_trace_add_gauge(&in->trace, track, name, time_ns, level);
    else
        SW_RECORDING_SKIPPED(in->trace.recording, 1, "counter values that are not finite were left out");
}

/* A thread's CPU clock belongs to the event, and other counters are gauges. */
static void read_counter(sw_perfetto *in, sw_track_events *events, uint64_t uuid, double value, sw_slice_event *event)
{
    sw_described_track *track = placed_track(in, events, uuid);
    if (!track)
        return;
    value *= track->multiplier > 0 ? track->multiplier : 1;
    if (track->is_incremental) {
        value = track->total = value + (track->generation == in->sequence->generation ? track->total : 0);
        track->generation = in->sequence->generation;
    }
    if (track->counts == COUNTS_THREAD_TIME)
        event->cpu_ns = value >= 0 && value < (double)SW_OFFSET_MAX ? (int64_t)value : SW_ABSENT;
    else if (track->counts != COUNTS_INSTRUCTIONS)
        add_gauge(in, track->owner, track->name ? track->name : event->name, event->time_ns, value);
}

static bool has_field(const sw_fields *fields, unsigned number)
{
    return sw_fields_has_number(fields, number) || sw_fields_has_bytes(fields, number);
}

static void read_extra_counters(sw_perfetto *in, sw_track_events *events, sw_slice bytes, const sw_fields *fields,
                                bool are_real, sw_slice_event *event)
{
    unsigned tracks_field = are_real ? EXTRA_REAL_TRACKS : EXTRA_INTEGER_TRACKS;
    sw_numbers values = sw_numbers_of(bytes, are_real ? EXTRA_REALS : EXTRA_INTEGERS);
    if (!has_field(fields, values.number))
        return;
    values.is_fixed64 = are_real;
    sw_numbers tracks =
        sw_numbers_of(has_field(fields, tracks_field) ? bytes : in->sequence->counter_tracks, tracks_field);
    for (uint64_t value, uuid; sw_numbers_next(&tracks, &uuid) && sw_numbers_next(&values, &value);)
        read_counter(in, events, uuid, are_real ? sw_cell_to_real((int64_t)value) : (double)(int64_t)value, event);
}

static int64_t microseconds_in(const sw_fields *fields, unsigned number)
{
    return sw_clock_scale((int64_t)sw_fields_number(fields, number), SW_MICROSECOND);
}

/* Older writers give a clock in microseconds, whole or as a step from the sequence's last reading. */
static int64_t read_old_clock(const sw_fields *fields, unsigned step, unsigned whole, int64_t *stepped_ns)
{
    if (sw_fields_has_number(fields, step))
        return *stepped_ns = sw_trace_time_add(*stepped_ns, microseconds_in(fields, step));
    return sw_fields_has_number(fields, whole) ? microseconds_in(fields, whole) : SW_ABSENT;
}

static int64_t time_of(sw_perfetto *in, const sw_fields *fields)
{
    if (!sw_fields_has_number(fields, TIME_STEP_US) && !sw_fields_number(fields, TIME_US))
        return in->time_ns;
    int64_t reading_ns = read_old_clock(fields, TIME_STEP_US, TIME_US, &in->sequence->stepped_ns);
    return sw_clocks_convert(&in->clocks, 0, SW_CLOCK_MONOTONIC, (uint64_t)reading_ns);
}

static void add_category(sw_buffer *joined, sw_slice category)
{
    if (joined->size + category.size >= CATEGORIES_BYTES_MAX)
        return;
    if (joined->size)
        sw_buffer_put_byte(joined, ',');
    sw_buffer_put(joined, category);
}

static sw_id categories_of(sw_perfetto *in, sw_buffer *joined, sw_slice bytes, const sw_fields *fields)
{
    sw_buffer_clear(joined);
    if (has_field(fields, CATEGORY_IDS)) {
        sw_numbers ids = sw_numbers_of(bytes, CATEGORY_IDS);
        for (uint64_t id; sw_numbers_next(&ids, &id);)
            add_category(joined, sw_perfetto_text(in, sw_perfetto_interned(in, SW_INTERNED_CATEGORY, id)));
    } else if (sw_fields_has_bytes(fields, CATEGORIES)) {
        SW_REPEATED_EACH(category, bytes, CATEGORIES)
        add_category(joined, category);
    }
    sw_perfetto_allocated(in, !joined->failed);
    return sw_perfetto_string(in, sw_buffer_slice(joined));
}

/* The thread that wrote an event that names no track. */
static sw_id writer_of(sw_perfetto *in, sw_track_events *events, const sw_fields *legacy)
{
    uint32_t pid = in->sequence->pid;
    uint32_t tid = in->sequence->tid;
    const sw_described_track *usual = in->sequence->track ? track_with(in, events, in->sequence->track) : NULL;
    if (usual && usual->tid) {
        pid = usual->pid;
        tid = usual->tid;
    }
    if (sw_fields_has_number(legacy, LEGACY_PID)) {
        pid = (uint32_t)sw_fields_number(legacy, LEGACY_PID);
        tid = 0;
    }
    if (sw_fields_has_number(legacy, LEGACY_TID))
        tid = (uint32_t)sw_fields_number(legacy, LEGACY_TID);
    return sw_tasks_thread(&in->tasks, pid, tid == UINT32_MAX ? 0 : tid);
}

static uint64_t legacy_id(const sw_fields *legacy)
{
    return sw_fields_number(legacy, LEGACY_ID) | sw_fields_number(legacy, LEGACY_LOCAL_ID) |
           sw_fields_number(legacy, LEGACY_GLOBAL_ID);
}

/* As in Chrome's JSON, an operation is its category, scope and id, within a process unless the id is global. */
static uint32_t operation_of(sw_perfetto *in, sw_id thread, const sw_fields *legacy, sw_id category)
{
    uint32_t pid =
        sw_fields_has_number(legacy, LEGACY_GLOBAL_ID) ? 0 : sw_tasks_id(&in->tasks, thread, SW_TRACK_PROCESS_ID);
    sw_id process = sw_tasks_process(&in->tasks, pid);
    const uint64_t key[] = {legacy_id(legacy), sw_perfetto_string(in, sw_fields_bytes(legacy, LEGACY_SCOPE)), 0};
    return sw_slices_lane(&in->slices, process, sw_trace_asynchronous_lane(&in->trace, process, category), key);
}

/* Each argument is one series of readings. */
static void add_legacy_readings(sw_perfetto *in, sw_id thread, const sw_slice_event *event)
{
    sw_id process = sw_tasks_process(&in->tasks, sw_tasks_id(&in->tasks, thread, SW_TRACK_PROCESS_ID));
    sw_chrome_add_readings(&in->trace, process, sw_perfetto_text(in, event->name), sw_text(""), event->attributes,
                           event->time_ns);
}

/* The phase of Chrome's JSON format that a type stands for, with '#' for a counter track's value. */
static char phase_of(const sw_fields *fields, const sw_fields *legacy)
{
    static const char phases[] = "?BEI#";
    uint64_t type = sw_fields_number(fields, TYPE);
    if (type)
        return phases[type < strlen(phases) ? type : 0];
    uint64_t phase = sw_fields_number(legacy, LEGACY_PHASE);
    return (char)(phase >= 'A' && phase <= 'z' ? phase : '?');
}

static void place_event(sw_perfetto *in, sw_track_events *events, uint64_t uuid, bool states_track, char phase,
                        const sw_fields *legacy, sw_slice_event event)
{
    bool is_overridden = sw_fields_has_number(legacy, LEGACY_PID) || sw_fields_has_number(legacy, LEGACY_TID);
    /* Track 0 is the global one, where a slice may end on another thread. Legacy events name it for "no track". */
    bool is_global = states_track && !legacy->has_number && (phase == 'B' || phase == 'E');
    sw_id writer = (uuid || is_global) && !is_overridden ? 0 : writer_of(in, events, legacy);
    sw_described_track *track = writer ? NULL : placed_track(in, events, uuid);
    sw_id owner = track ? track->owner : writer;
    if (phase == 'B' || phase == 'E' || phase == 'X') {
        event.edge = phase == 'B' ? SW_SLICE_BEGIN : phase == 'E' ? SW_SLICE_END : SW_SLICE_WHOLE;
        event.timeline =
            track ? timeline_of(in, events, track, uuid, event.category) : sw_slices_thread(&in->slices, writer, false);
        if (phase == 'X') {
            event.duration_ns = sw_or_zero(microseconds_in(legacy, LEGACY_DURATION_US));
            event.cpu_ns =
                sw_fields_has_number(legacy, LEGACY_CPU_US) ? microseconds_in(legacy, LEGACY_CPU_US) : SW_ABSENT;
        }
        sw_slices_add(&in->slices, event);
    } else if (phase == 'b' || phase == 'S' || phase == 'e' || phase == 'F') {
        event.edge = phase == 'b' || phase == 'S' ? SW_SLICE_BEGIN : SW_SLICE_NAMED_END;
        event.timeline = operation_of(in, owner, legacy, event.category);
        sw_slices_add(&in->slices, event);
    } else if (phase == 'C') {
        add_legacy_readings(in, owner, &event);
    } else if (phase == '?') {
        SW_RECORDING_SKIPPED(in->trace.recording, 1, "track events of an unknown type were left out");
    } else {
        sw_perfetto_add_mark(in, owner, &event);
    }
}

/* As with an argument that is too large, the event itself is kept, so every sum over events stays whole. */
static void count_unread_parts(sw_recording *recording, const sw_fields *fields, const sw_fields *legacy, char phase)
{
    uint64_t present = fields->has_number | fields->has_bytes;
    if ((present & FLOW_FIELDS) || sw_fields_has_number(legacy, LEGACY_FLOW_ID) || strchr("stf", phase))
        SW_RECORDING_REPAIRED(recording, "flows between track events were left out");
    if (present & CALL_STACK_FIELDS)
        SW_RECORDING_REPAIRED(recording, "the call stacks of track events were left out");
    if ((present & TYPED_ARGUMENT_FIELDS) || fields->has_later)
        SW_RECORDING_REPAIRED(recording, "arguments in Chrome's or a program's own message types were left out");
}

void sw_track_events_read(sw_perfetto *in, sw_track_events *events, sw_slice bytes)
{
    sw_fields fields;
    sw_fields legacy;
    if (!sw_perfetto_fields(in, &fields, bytes) || !sw_perfetto_fields(in, &legacy, sw_fields_bytes(&fields, LEGACY)))
        return;
    sw_sequence *sequence = in->sequence;
    sw_slice_event event = {.time_ns = time_of(in, &fields),
                            .cpu_ns = read_old_clock(&fields, CPU_STEP_US, CPU_US, &sequence->stepped_cpu_ns),
                            .stretch = sequence->stretch + 1};
    if (!sw_perfetto_reach(in, event.time_ns))
        return;
    sw_stretch *stretch = &in->sequences.stretches.items[sequence->stretch];
    stretch->last_ns = SW_MAX(stretch->last_ns, event.time_ns);

    uint64_t name_id = sw_fields_number(&fields, NAME_ID);
    event.name = sw_fields_has_bytes(&fields, NAME)
                     ? sw_perfetto_string(in, sw_fields_bytes(&fields, NAME))
                     : sw_perfetto_interned(in, SW_INTERNED_EVENT_NAME,
                                            name_id ? name_id : sw_fields_number(&legacy, LEGACY_NAME_ID));
    read_extra_counters(in, events, bytes, &fields, false, &event);
    read_extra_counters(in, events, bytes, &fields, true, &event);
    uint64_t uuid = sw_fields_has_number(&fields, TRACK) ? sw_fields_number(&fields, TRACK) : sequence->track;
    char phase = phase_of(&fields, &legacy);
    sw_slice name = sw_perfetto_text(in, event.name);
    if (phase == '#') {
        double value = sw_fields_has_number(&fields, REAL) ? sw_cell_to_real((int64_t)sw_fields_number(&fields, REAL))
                                                           : (double)(int64_t)sw_fields_number(&fields, INTEGER);
        read_counter(in, events, uuid, value, &event);
    } else if (phase == 'P' && (sw_slice_is(name, "Profile") || sw_slice_is(name, "ProfileChunk"))) {
        sw_v8_chunks_add(in, &events->v8, writer_of(in, events, &legacy), legacy_id(&legacy), &event,
                         sw_annotations_json(in, bytes, "data"));
    } else {
        event.category = categories_of(in, &events->categories, bytes, &fields);
        event.attributes = sw_annotations_read(&events->annotations, bytes, &fields);
        count_unread_parts(in->trace.recording, &fields, &legacy, phase);
        place_event(in, events, uuid, sw_fields_has_number(&fields, TRACK), phase, &legacy, event);
    }
}

void sw_track_events_finish(sw_perfetto *in, sw_track_events *events)
{
    sw_v8_chunks_finish(in, &events->v8);
    SW_KEYED_TABLE_FREE(&events->tracks);
    sw_annotations_free(&events->annotations);
    sw_buffer_free(&events->categories);
}
