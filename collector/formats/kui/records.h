/* Splits a kui trace into records, and each record into its fields.
 *
 * After a header, a record is a tag byte, its body's size and the body. Times are deltas along one chain that runs
 * through records of every kind, so a trace can be read only from its start. */
#pragma once

#include "base/cursor.h"

#define SW_KUI_MAGIC "KUITRACE"
#define SW_KUI_HEADER_BYTES 10

/* Each kind's fields after its time, in wire order: `numbers` holds the numeric ones and `texts` the others. */
typedef enum {
    SW_KUI_SESSION = 1, /* version, app, platform; refresh rate, budget in ms, scale (all f32), Unix ms of time 0 */
    SW_KUI_NAME,        /* id; text */
    SW_KUI_TRACK,       /* id, name */
    SW_KUI_FRAME_BEGIN, /* render frame, count; the names of that many causes, still encoded */
    SW_KUI_HOLDER,      /* render frame, what, who, node */
    SW_KUI_FRAME_END,   /* render frame, unchanged, nodes */
    SW_KUI_PRESENT,     /* render frame, render, vsync wait */
    SW_KUI_SPAN,        /* track, id, parent, name, origin, duration, CPU + 1, node, cut */
    SW_KUI_INPUT,       /* kind, the system's time + 1, count, duration */
    SW_KUI_EVENT,       /* kind, node */
    SW_KUI_WAKE,        /* name */
    SW_KUI_REQUEST,     /* why, source location */
    SW_KUI_LOOP,        /* kind, then a deadline + 1 or a name */
    SW_KUI_COUNTER,     /* render frame, name, value (zigzag) */
    SW_KUI_GAUGE,       /* name, value (f64) */
    SW_KUI_MARK,        /* track, name */
    SW_KUI_NOTE,        /* text */
    SW_KUI_PLACEMENT,   /* node, component, answer, why */
} sw_kui_tag;

typedef enum {
    SW_KUI_WHOLE,
    SW_KUI_UNKNOWN, /* of a later version */
    SW_KUI_SHORT,   /* its body ends before its fields do */
} sw_kui_shape;

typedef struct {
    size_t offset; /* in the file */
    uint8_t tag;
    sw_kui_shape shape;
    int64_t time_us;     /* -1 in a kind that has none */
    uint64_t numbers[9]; /* floats as their bits. Those that its kind lacks are left as they were */
    sw_slice texts[3];
} sw_kui_record;

typedef struct {
    sw_slice file;
    size_t offset; /* of the next record; once they run out, of a tail that was cut short */
    int64_t time_us;
    size_t passed_spans; /* how many were passed over unread */
} sw_kui_records;

/* The file must be at least as long as the header. */
static inline sw_kui_records sw_kui_records_over(sw_slice file)
{
    return (sw_kui_records){.file = file, .offset = SW_KUI_HEADER_BYTES};
}

/* False when no whole record is left. Records with a tag above `last_tag` are passed over unread, which breaks the
 * chain of times: that suits a search for the first three kinds, which have none. */
bool sw_kui_next(sw_kui_records *records, uint8_t last_tag, sw_kui_record *record);

/* LEB128 as kui reads it: of any length, with the bits past 64 lost. */
uint64_t sw_kui_varint(sw_cursor *cursor);
