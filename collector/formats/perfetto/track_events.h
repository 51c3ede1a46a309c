/* Track events, which Chrome and Perfetto's SDK write: slices, instants and counters on tracks that descriptors define,
 * and legacy events, which carry a phase of Chrome's JSON format instead. */
#pragma once

#include "formats/perfetto/annotations.h"
#include "formats/perfetto/v8_chunks.h"

typedef struct sw_described_track sw_described_track;

/* Set up `annotations`, and zero the rest. */
typedef struct {
    SW_KEYED_TABLE(sw_described_track) tracks; /* by uuid */
    bool has_threads;
    sw_annotations annotations;
    sw_v8_chunks v8;
    sw_buffer categories;
} sw_track_events;

/* Give it every descriptor before any event, since one may come after the events on its track. */
void sw_track_events_describe(sw_perfetto *in, sw_track_events *events, sw_slice descriptor);

/* The thread that a descriptor describes becomes that of its sequence. */
void sw_track_events_adopt_thread(sw_perfetto *in, const sw_packet *packet);

void sw_track_events_read_defaults(sw_perfetto *in, sw_slice defaults);
void sw_track_events_read(sw_perfetto *in, sw_track_events *events, sw_slice bytes);

/* Adds V8's samples, and frees the rest. */
void sw_track_events_finish(sw_perfetto *in, sw_track_events *events);
