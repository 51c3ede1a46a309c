/* Shared by the parts of the native batch's reader: native.c walks the batch and reads its header and symbols, and
 * records.c reads its records. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "formats/format.h"

typedef struct {
    sw_id wait;
    uint64_t held_up_by; /* the sender's id */
} sw_native_edge;

typedef struct {
    sw_recording *recording;
    sw_error *error;
    bool out_of_range;            /* the entry being read holds a number that no cell can; `error` says which */
    sw_row blank;                 /* of the table that was last added to */
    SW_VEC(sw_native_edge) edges; /* until every wait is known */
} sw_native_reader;

/* Takes one unpacked entry of the batch, which lives only for the call. The caller adds the place to an error. */
typedef sw_status sw_native_entry_reader(sw_native_reader *in, const void *message);

/* The batch's sample types must have been read. */
sw_native_entry_reader sw_native_read_samples;
sw_native_entry_reader sw_native_read_track, sw_native_read_span, sw_native_read_render_frame, sw_native_read_pause,
    sw_native_read_blind_spot, sw_native_read_wait, sw_native_read_point, sw_native_read_crash;
/* Appends to the strings, so all the batch's own must have been read. */
sw_native_entry_reader sw_native_read_source;

/* Turns `edges` into rows. */
sw_status sw_native_link_waits(sw_native_reader *in);

static inline sw_slice sw_native_bytes(ProtobufCBinaryData bytes)
{
    return sw_slice_of(bytes.data, bytes.len);
}
