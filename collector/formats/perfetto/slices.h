/* Joins the begins and ends of slices, from track events and from atrace alike, into spans.
 *
 * A timeline is whatever has a stack of open slices: a thread, a track, or an asynchronous operation. Events may be
 * added in any order, and are sorted by time at the end. */
#pragma once

#include "formats/common/trace_spans.h"
#include "formats/perfetto/sequences.h"

typedef enum {
    SW_SLICE_BEGIN,
    SW_SLICE_END,       /* of the innermost open slice */
    SW_SLICE_NAMED_END, /* of the innermost with its name, if there is one */
    SW_SLICE_WHOLE,
} sw_slice_edge;

typedef struct {
    int64_t time_ns;
    int64_t cpu_ns;      /* its thread's CPU clock, or a whole slice's CPU time; or SW_ABSENT */
    int64_t duration_ns; /* of a whole slice */
    uint32_t timeline;
    uint32_t stretch; /* counted from 1; 0 if its writer's losses are not known */
    sw_id name;
    sw_id category;
    sw_id attributes;
    uint32_t link; /* not for callers */
    sw_slice_edge edge;
} sw_slice_event;

typedef struct {
    sw_id track;
    sw_id lane;    /* 0 on a thread's own timeline */
    uint32_t open; /* its innermost open event, counted from 1 */
} sw_slice_timeline;

/* Set `trace`, and zero the rest. */
typedef struct {
    sw_trace *trace;
    SW_VEC(sw_slice_event) events;
    SW_VEC(sw_slice_timeline) timelines;
    sw_key_set keys;
    sw_id_map numbers; /* of timelines */
} sw_slices;

/* Each finds or adds a timeline, and counts from 1; 0 when memory runs out. `key` tells apart those of a lane. */
uint32_t sw_slices_thread(sw_slices *slices, sw_id thread, bool is_atrace);
uint32_t sw_slices_lane(sw_slices *slices, sw_id track, sw_id lane, const uint64_t key[3]);

void sw_slices_add(sw_slices *slices, sw_slice_event event);

/* Adds the spans, and frees the rest. What is still open is cut at `end_ns`, and what a thread had open when its
 * packets were lost is cut there. */
void sw_slices_finish(sw_slices *slices, const sw_sequences *sequences, int64_t end_ns);
