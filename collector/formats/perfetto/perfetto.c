/* A trace is read twice. Descriptors, clock snapshots and symbols may come after the events that need them, so the
 * first pass gathers those. The second follows each sequence's state, and hands every packet to the reader of its kind.
 * What spans several packets, such as a slice or a frame, is joined at the end. */
#include "formats/perfetto/perfetto.h"

#include <inttypes.h>

#include "formats/perfetto/frame_timeline.h"
#include "formats/perfetto/ftrace.h"
#include "formats/perfetto/heap.h"
#include "formats/perfetto/monitors.h"
#include "formats/perfetto/samples.h"
#include "formats/perfetto/track_events.h"

enum {
    DEFAULT_CLOCK = 58
};
enum {
    SERVICE_STARTED = 2
};
enum {
    STATS_BUFFERS = 1,
    BUFFER_OVERWRITTEN = 3,
    BUFFER_DISCARDED = 18
};

/* The year 2000. A device that has not been told the date starts in 1970. */
#define DATE_MIN (946684800 * SW_SECOND)

typedef struct {
    sw_perfetto in;
    sw_packets packets;
    sw_track_events events;
    sw_stacks stacks;
    sw_heaps heaps;
    sw_ftrace ftrace;
    sw_frame_timeline frames;
    sw_packet start; /* the one that says that tracing began */
    sw_slice stats;  /* the last, since they count from the start */
    bool has_machine;
    uint32_t machine; /* the first packet's */
} trace_reader;

/* Packets that describe the trace or the device, and hold no events: nothing is missing when they are passed over. */
static bool is_description(uint64_t kind)
{
    static const uint8_t kinds[] = {0,
                                    SW_PACKET_PROCESS_TREE,
                                    5,
                                    SW_PACKET_CONFIG,
                                    SW_PACKET_FTRACE_STATS,
                                    SW_PACKET_TRACE_STATS,
                                    36,
                                    SW_PACKET_PROCESS,
                                    45,
                                    46,
                                    47,
                                    48,
                                    51,
                                    SW_PACKET_MODULE_SYMBOLS,
                                    67,
                                    SW_PACKET_SERVICE_EVENT,
                                    70,
                                    72,
                                    78,
                                    89,
                                    90,
                                    109,
                                    113,
                                    123,
                                    124,
                                    126,
                                    127,
                                    128};
    return kind <= UINT8_MAX && memchr(kinds, (int)kind, sizeof kinds);
}

/* Other machines have their own clocks and process ids. */
static bool is_of_first_machine(trace_reader *reader, const sw_packet *packet)
{
    if (!reader->has_machine)
        reader->machine = packet->machine;
    reader->has_machine = true;
    return packet->machine == reader->machine;
}

static void survey_packet(trace_reader *reader, sw_slice bytes)
{
    sw_perfetto *in = &reader->in;
    sw_packet packet;
    sw_fields fields;
    if (!sw_packet_read(bytes, &packet) || !is_of_first_machine(reader, &packet))
        return;
    if (packet.clock_snapshot.size)
        sw_clocks_note(&in->clocks, packet.clock_snapshot);
    if (packet.kind == SW_PACKET_TRACK)
        sw_track_events_describe(in, &reader->events, packet.content);
    else if (packet.kind == SW_PACKET_THREAD)
        reader->events.has_threads = true;
    else if (packet.kind == SW_PACKET_PROCESS)
        sw_tasks_read_process(&in->tasks, packet.content);
    else if (packet.kind == SW_PACKET_PROCESS_TREE)
        sw_tasks_read_tree(&in->tasks, packet.content);
    else if (packet.kind == SW_PACKET_MODULE_SYMBOLS)
        sw_stacks_note_symbols(in, &reader->stacks, packet.content);
    else if (packet.kind == SW_PACKET_FTRACE_STATS)
        sw_ftrace_read_stats(&reader->ftrace, packet.content);
    else if (packet.kind == SW_PACKET_TRACE_STATS)
        reader->stats = packet.content;
    else if (packet.kind == SW_PACKET_SERVICE_EVENT && !reader->start.has_timestamp &&
             sw_fields_read(&fields, packet.content) && sw_fields_number(&fields, SERVICE_STARTED))
        reader->start = packet;
}

static void read_content(trace_reader *reader, const sw_packet *packet)
{
    sw_perfetto *in = &reader->in;
    if (packet->kind == SW_PACKET_TRACK_EVENT)
        sw_track_events_read(in, &reader->events, packet->content);
    else if (packet->kind == SW_PACKET_TRACK || packet->kind == SW_PACKET_THREAD)
        sw_track_events_adopt_thread(in, packet);
    else if (packet->kind == SW_PACKET_FTRACE)
        sw_ftrace_read_bundle(in, &reader->ftrace, packet);
    else if (packet->kind == SW_PACKET_PERF_SAMPLE)
        sw_samples_read_perf(in, &reader->stacks, packet->content);
    else if (packet->kind == SW_PACKET_CHROME_SAMPLES)
        sw_samples_read_chrome(in, &reader->stacks, packet->content);
    else if (packet->kind == SW_PACKET_HEAP_PROFILE)
        sw_heaps_read(in, &reader->heaps, &reader->stacks, packet->content);
    else if (packet->kind == SW_PACKET_FRAME_TIMELINE)
        sw_frame_timeline_read(in, &reader->frames, packet->content);
    else if (!is_description(packet->kind))
        SW_RECORDING_SKIPPED(in->trace.recording, 1,
                             "packets of kinds that are not read were left out, first one with field %" PRIu64,
                             packet->kind);
}

static void read_packet(trace_reader *reader, sw_slice bytes)
{
    sw_perfetto *in = &reader->in;
    sw_packet packet;
    if (!sw_packet_read(bytes, &packet)) {
        sw_perfetto_count_damaged(in);
        return;
    }
    if (!is_of_first_machine(reader, &packet)) {
        SW_RECORDING_SKIPPED(in->trace.recording, 1, "packets from other machines than the first were left out");
        return;
    }
    in->sequence = sw_sequences_enter(&in->sequences, &packet);
    if (!in->sequence)
        return;
    if (packet.defaults.data) {
        sw_fields defaults;
        sw_perfetto_fields(in, &defaults, packet.defaults);
        in->sequence->clock = (uint32_t)sw_fields_number(&defaults, DEFAULT_CLOCK);
        sw_track_events_read_defaults(in, packet.defaults);
        sw_samples_read_defaults(in, packet.defaults);
    }
    if (packet.clock_snapshot.size)
        sw_clocks_set(&in->clocks, packet.sequence, packet.clock_snapshot);
    /* Every timestamp moves an incremental clock, except that of the snapshot which has just set it. */
    in->time_ns = packet.has_timestamp && (packet.kind || !packet.clock_snapshot.size)
                      ? sw_clocks_convert(&in->clocks, packet.sequence,
                                          packet.clock ? packet.clock : in->sequence->clock, packet.timestamp)
                      : SW_ABSENT;
    read_content(reader, &packet);
}

static void visit_packets(trace_reader *reader, void (*visit)(trace_reader *, sw_slice))
{
    for (size_t i = 0; i < reader->packets.runs.count; i++) {
        sw_cursor at = sw_cursor_over(reader->packets.runs.items[i]);
        for (sw_slice bytes; !sw_trace_failed(&reader->in.trace) && sw_repeated_next(&at, SW_PACKETS_FIELD, &bytes);)
            visit(reader, bytes);
    }
}

static void count_lost_chunks(sw_recording *recording, sw_slice stats)
{
    int64_t lost = 0;
    SW_REPEATED_EACH(buffer, stats, STATS_BUFFERS)
    {
        sw_fields fields;
        sw_fields_read(&fields, buffer);
        lost += (uint32_t)(sw_fields_number(&fields, BUFFER_OVERWRITTEN) + sw_fields_number(&fields, BUFFER_DISCARDED));
    }
    recording->losses.dropped_other += lost;
    if (lost)
        sw_recording_warn(
            recording, "the trace's buffers were full, and %" PRId64 " chunks of packets were overwritten or discarded",
            lost);
}

/* Each step frees what it has gathered, also after a failure. */
static void finish(trace_reader *reader)
{
    sw_perfetto *in = &reader->in;
    sw_track_events_finish(in, &reader->events);
    sw_heaps_finish(in, &reader->heaps);
    sw_stacks_free(&reader->stacks);
    sw_ftrace_finish(in, &reader->ftrace);
    sw_frame_timeline_finish(in, &reader->frames);
    sw_slices_finish(&in->slices, &in->sequences, in->end_ns);
    sw_sequences_free(&in->sequences);
    sw_monitors_find(in);
    sw_scheduler_finish(in, &reader->ftrace.changes);
    sw_tasks_finish(&in->tasks);
    count_lost_chunks(in->trace.recording, reader->stats);

    int64_t origin_ns = sw_trace_set_origin(&in->trace, SW_ABSENT);
    sw_trace_keep_clock(&in->trace, origin_ns);
    int64_t date_ns =
        sw_clocks_date(&in->clocks, in->end_ns == SW_ABSENT ? SW_MAX(origin_ns, in->started_ns) : origin_ns);
    if (date_ns >= DATE_MIN)
        in->trace.recording->start_ns = date_ns;
    sw_clocks_free(&in->clocks);
}

static sw_status read_trace(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    trace_reader reader = {.in = {.trace = {.recording = recording, .document.error = error},
                                  .started_ns = SW_ABSENT,
                                  .end_ns = SW_ABSENT}};
    sw_perfetto *in = &reader.in;
    in->clocks.trace = in->sequences.trace = in->tasks.trace = in->slices.trace = &in->trace;
    reader.events.annotations = (sw_annotations){.in = in, .payloads.recording = recording};

    sw_status status = sw_packets_load(input, options->inflated_bytes_max, recording, &reader.packets, error);
    if (status == SW_OK) {
        visit_packets(&reader, survey_packet);
        sw_clocks_settle(&in->clocks);
        if (reader.start.has_timestamp)
            in->started_ns = sw_clocks_convert(&in->clocks, 0, reader.start.clock, reader.start.timestamp);
        visit_packets(&reader, read_packet);
        finish(&reader);
        status = sw_trace_close(&in->trace);
    }
    sw_packets_free(&reader.packets);
    return status;
}

const sw_format sw_format_perfetto = {.name = "perfetto", .recognises = sw_packets_recognise, .read = read_trace};
