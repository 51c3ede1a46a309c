/* Protobuf's wire format, for bulk data: a bounded reader, so that limits apply while reading, and a writer. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

typedef enum {
    SW_WIRE_VARINT = 0,
    SW_WIRE_FIXED64 = 1,
    SW_WIRE_BYTES = 2,
    SW_WIRE_FIXED32 = 5,
} sw_wire_type;

typedef struct {
    uint64_t number;
    sw_wire_type type;
    uint64_t value; /* of a varint or fixed64 */
    sw_slice bytes; /* of the other types */
} sw_wire_field;

/* Takes the next field. False at the end of the message, or with the cursor's `failed` set if the field is cut short,
 * numbered 0, or of a type that is not listed above. */
static inline __attribute__((always_inline)) bool sw_wire_next(sw_cursor *message, sw_wire_field *field)
{
    if (message->next == message->end)
        return false;
    uint64_t tag = sw_cursor_varint(message);
    *field = (sw_wire_field){.number = tag >> 3, .type = (sw_wire_type)(tag & 7)};
    if (field->type == SW_WIRE_VARINT)
        field->value = sw_cursor_varint(message);
    else if (field->type == SW_WIRE_BYTES)
        field->bytes = sw_cursor_sized(message);
    else if (field->type == SW_WIRE_FIXED64)
        field->value = sw_cursor_fixed64(message);
    else if (field->type == SW_WIRE_FIXED32)
        field->bytes = sw_cursor_bytes(message, 4);
    else
        sw_cursor_fail(message);
    if (field->number == 0)
        sw_cursor_fail(message);
    return !message->failed;
}

/* Takes the next field's tag if it is this one, of a number below 16. Producers write fields in order, so a reader that
 * tries them in order first, and then loops over whatever is left, meets only branches that the processor foresees. */
static inline __attribute__((always_inline)) bool sw_wire_take_tag(sw_cursor *message, unsigned number,
                                                                   sw_wire_type type)
{
    if (message->next == message->end || *message->next != (number << 3 | type))
        return false;
    message->next++;
    return true;
}

/* Leaves out a 0, which is what an absent field means. */
static inline void sw_wire_put_number(sw_buffer *out, uint64_t field, uint64_t value)
{
    if (value == 0)
        return;
    sw_buffer_put_varint(out, field << 3 | SW_WIRE_VARINT);
    sw_buffer_put_varint(out, value);
}

static inline void sw_wire_put_bytes(sw_buffer *out, uint64_t field, sw_slice bytes)
{
    sw_buffer_put_varint(out, field << 3 | SW_WIRE_BYTES);
    sw_buffer_put_sized(out, bytes);
}

/* Moves `message` into a field of `out`, and leaves it empty. */
static inline void sw_wire_put_message(sw_buffer *out, uint64_t field, sw_buffer *message)
{
    sw_wire_put_bytes(out, field, sw_buffer_slice(message));
    out->failed |= message->failed;
    sw_buffer_clear(message);
}
