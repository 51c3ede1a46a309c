#include "record/wire.h"

#define VARINT_BYTES_MAX 10

static size_t put_varint(uint8_t *out, uint64_t value)
{
    size_t size = 0;
    for (; value > 0x7f; value >>= 7)
        out[size++] = (uint8_t)value | 0x80;
    out[size++] = (uint8_t)value;
    return size;
}

/* Packing each row inside a Recording of its own would visit all the Recording's fields twice, for every span. */
static uint8_t *begin_field(sw_bytes *out, size_t field_offset, size_t size)
{
    const ProtobufCFieldDescriptor *field = stackwell__v1__recording__descriptor.fields;
    while (field->offset != field_offset)
        field++;
    uint8_t head[2 * VARINT_BYTES_MAX];
    size_t head_size = put_varint(head, field->id << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    head_size += put_varint(head + head_size, size);
    sw_bytes_append(out, head, head_size);
    return sw_bytes_extend(out, size);
}

void sw_wire_write_row(sw_bytes *out, size_t field_offset, const ProtobufCMessage *row)
{
    uint8_t *room = begin_field(out, field_offset, protobuf_c_message_get_packed_size(row));
    if (room)
        protobuf_c_message_pack(row, room);
}

void sw_wire_write_string(sw_bytes *out, const void *text, size_t size)
{
    uint8_t *room = begin_field(out, offsetof(Stackwell__V1__Recording, strings), size);
    if (room)
        memcpy(room, text, size);
}

void sw_wire_write_part(sw_bytes *out, const Stackwell__V1__Recording *part)
{
    uint8_t *room = sw_bytes_extend(out, stackwell__v1__recording__get_packed_size(part));
    if (room)
        stackwell__v1__recording__pack(part, room);
}
