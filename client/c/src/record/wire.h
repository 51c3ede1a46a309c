/* Writes a Recording of schema/recording.proto piece by piece. Protobuf messages that are written one after another
 * read as one, with their repeated fields joined, so the whole message is never built in memory. */
#pragma once

#include <string.h>

#include "base/bytes.h"
#include "recording.pb-c.h"

/* Sets an optional field. */
#define SW_SET(message, field, value) ((message).has_##field = true, (message).field = (value))

/* Sets a reference or an id, unless it is to nothing, or a flag, unless it is false. */
#define SW_SET_UNLESS_ZERO(message, field, value) \
    ((message).field = (value), (message).has_##field = (message).field != 0)

/* Sets a measure, unless it is SW_UNMEASURED. */
#define SW_SET_MEASURE(message, field, value) ((message).field = (value), (message).has_##field = (message).field >= 0)

/* Appends `row`, a message, as one of the Recording's `field`. */
#define SW_WIRE_ROW(out, field, row) sw_wire_write_row((out), offsetof(Stackwell__V1__Recording, field), &(row).base)

static inline ProtobufCBinaryData sw_wire_text(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

void sw_wire_write_row(sw_bytes *out, size_t field_offset, const ProtobufCMessage *row);
void sw_wire_write_string(sw_bytes *out, const void *text, size_t size);
void sw_wire_write_part(sw_bytes *out, const Stackwell__V1__Recording *part);
