/* A trace's framing: packets one after another, some of which hold more packets, compressed. */
#pragma once

#include "model/recording.h"

/* The kinds of packet, by the number of the field that holds the content. */
enum {
    SW_PACKET_FTRACE = 1,
    SW_PACKET_PROCESS_TREE = 2,
    SW_PACKET_CLOCK_SNAPSHOT = 6,
    SW_PACKET_TRACK_EVENT = 11,
    SW_PACKET_CONFIG = 33,
    SW_PACKET_FTRACE_STATS = 34,
    SW_PACKET_TRACE_STATS = 35,
    SW_PACKET_HEAP_PROFILE = 37,
    SW_PACKET_PROCESS = 43,
    SW_PACKET_THREAD = 44,
    SW_PACKET_DEFLATED = 50,
    SW_PACKET_CHROME_SAMPLES = 54,
    SW_PACKET_TRACK = 60,
    SW_PACKET_MODULE_SYMBOLS = 61,
    SW_PACKET_PERF_SAMPLE = 66,
    SW_PACKET_SERVICE_EVENT = 69,
    SW_PACKET_FRAME_TIMELINE = 76,
    SW_PACKET_ZSTD = 133,
};

typedef struct {
    uint64_t kind; /* 0 if it has no content */
    sw_slice content;
    /* These three may come beside any content. They have no data if absent. */
    sw_slice clock_snapshot;
    sw_slice interned;
    sw_slice defaults;
    uint64_t timestamp;
    uint32_t clock;
    uint32_t sequence;
    uint32_t machine;
    bool has_timestamp;
    bool clears_state;
    bool needs_state;
    bool follows_loss;
} sw_packet;

/* False if it is damaged. */
bool sw_packet_read(sw_slice bytes, sw_packet *packet);

bool sw_packets_recognise(sw_slice input);

/* Runs of whole packets, none compressed, in the file's order. They borrow the input. */
typedef struct {
    SW_VEC(sw_slice) runs;
    SW_VEC(sw_buffer) inflated;
} sw_packets;

#define SW_PACKETS_FIELD 1

/* What is cut short or damaged is left out, and counted in the recording. `packets` starts zeroed, and must be freed
 * whatever the result. */
sw_status sw_packets_load(sw_slice input, size_t inflated_bytes_max, sw_recording *recording, sw_packets *packets,
                          sw_error *error);
void sw_packets_free(sw_packets *packets);
