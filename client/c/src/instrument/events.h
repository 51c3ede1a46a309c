/* What the instrumentation calls hand to the recording thread, and the ring that carries it.
 *
 * The ring belongs to the process and not to a profiler, so a call that races with a stop touches nothing that is
 * freed. A record is one of the structs below, and then the labels that were in force. */
#pragma once

#include "instrument/labels.h"
#include "instrument/ring.h"

#define SW_CAUSES_MAX 8

/* For a measure that was not taken. */
#define SW_UNMEASURED INT64_C(-1)

#define SW_WORDS_OF(object) (sizeof(object) / sizeof(uint64_t))

typedef enum {
    SW_EVENT_SPAN,
    SW_EVENT_RENDER_FRAME,
    SW_EVENT_PAUSE,
    SW_EVENT_BLIND_SPOT,
    SW_EVENT_COUNTER,
    SW_EVENT_GAUGE,
    SW_EVENT_MARK,
} sw_event_kind;

typedef struct {
    int64_t time_ns; /* of its start, by sw_now() */
    /* As bit-fields these are put together in a register. Read as one word after four stores, they would stall. */
    int64_t thread_id : 32;
    uint64_t name : 16;
    uint64_t kind : 8;
    uint64_t label_words : 8;
} sw_event_head;

typedef struct {
    int64_t wall_ns;
    int64_t cpu_ns;
    int64_t allocated_bytes;
} sw_costs;

typedef struct {
    int64_t total;
    int64_t self;
} sw_span_measure;

/* With its length in the ring, a span that has only wall time takes one cache line. */
typedef struct {
    sw_event_head head;
    uint64_t id;
    uint64_t parent_id;
    uint64_t depth : 16;
    uint64_t lane : 16;
    uint64_t on_lane : 1;
    uint64_t cut : 1;
    uint64_t has_more : 30; /* than the wall time; otherwise the record ends after that */
    sw_span_measure wall_ns;
    sw_span_measure cpu_ns;
    sw_span_measure allocated_bytes;
} sw_span_event;

typedef struct {
    sw_event_head head;
    uint64_t id;
    sw_costs costs; /* unmeasured if it never finished */
    int64_t budget_ns;
    int64_t gap_ns;
    uint64_t cause_count;
    sw_name causes[SW_CAUSES_MAX];
} sw_render_frame_event;

/* All the other kinds. */
typedef struct {
    sw_event_head head;
    union {
        int64_t duration_ns;
        int64_t amount;
        double level;
    };
} sw_plain_event;

typedef struct {
    union {
        sw_event_head head;
        sw_span_event span;
        sw_render_frame_event render_frame;
        sw_plain_event plain;
        uint64_t words[SW_WORDS_OF(sw_span_event) + SW_WORDS_OF(sw_render_frame_event) + SW_LABEL_WORDS_MAX];
    };
    sw_label_list labels;
} sw_event;

/* 1 MiB, or 16,000 spans. A program that has no instrumentation never touches it. */
#define SW_EVENT_RING_WORDS ((size_t)1 << 17)

extern _Atomic uint64_t sw_event_ring_words[SW_EVENT_RING_WORDS];
extern sw_ring_ends sw_event_ring_ends;
extern sw_ring sw_event_ring;

/* Totals for the life of the process. */
extern _Atomic uint64_t sw_dropped_spans;
extern _Atomic uint64_t sw_dropped_other;

/* Writes `count` words from `head` on, and the labels. If the ring is full, counts a drop and returns false.
 * Safe in a signal handler. */
__attribute__((always_inline)) static inline bool sw_event_write(sw_event_head *head, size_t count,
                                                                 sw_label_list labels)
{
    head->label_words = (uint8_t)labels.count;
    /* As constants, these need not be loaded again after each word. */
    sw_ring ring = {sw_event_ring_words, SW_EVENT_RING_WORDS, &sw_event_ring_ends};
    size_t position;
    if (!sw_ring_reserve(&ring, count + labels.count, &position)) {
        ++*(head->kind == SW_EVENT_SPAN ? &sw_dropped_spans : &sw_dropped_other);
        return false;
    }
    sw_ring_put_words(&ring, position, head, count);
    if (labels.count)
        sw_ring_put_words(&ring, position + count, labels.words, labels.count);
    sw_ring_commit(&ring, position, count + labels.count);
    sw_ring_prefetch(&ring, position + count + labels.count);
    return true;
}

/* The oldest event. False if there is none. */
bool sw_event_take(sw_event *event);
