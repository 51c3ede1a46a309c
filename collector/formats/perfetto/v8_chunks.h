/* V8's CPU profiles, which travel as JSON in the arguments of track events. */
#pragma once

#include "formats/perfetto/reader.h"

typedef struct {
    sw_id thread;     /* 0 if the trace lacks its start */
    int64_t start_ns; /* the time of its first event */
    sw_buffer chunks; /* an array that lacks its closing bracket */
} sw_v8_gathered;

/* Start zeroed. */
typedef struct {
    sw_key_set keys;
    SW_VEC(sw_v8_gathered) profiles; /* by key */
} sw_v8_chunks;

/* Takes a "Profile" or "ProfileChunk" event. Chunks come from another thread, and are joined by process and id. */
void sw_v8_chunks_add(sw_perfetto *in, sw_v8_chunks *all, sw_id thread, uint64_t id, const sw_slice_event *event,
                      sw_slice json);

/* Adds the samples, and frees the rest. */
void sw_v8_chunks_finish(sw_perfetto *in, sw_v8_chunks *all);
