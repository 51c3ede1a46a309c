#include "formats/perfetto/packets.h"

#include "encoding/inflate.h"
#include "formats/perfetto/fields.h"

enum {
    TIMESTAMP = 8,
    SEQUENCE = 10,
    INTERNED = 12,
    FLAGS = 13,
    CLEARED = 41,
    DROPPED = 42,
    CLOCK = 58,
    DEFAULTS = 59,
    MACHINE = 98
};
enum {
    FLAG_CLEARED = 1,
    FLAG_NEEDS_STATE = 2
};

#define PACKETS_EXAMINED 16
#define BYTES_EXAMINED ((size_t)1024)

static void read_number(const sw_wire_field *field, sw_packet *packet)
{
    switch (field->number) {
    case TIMESTAMP:
        packet->timestamp = field->value;
        packet->has_timestamp = true;
        break;
    case SEQUENCE:
        packet->sequence = (uint32_t)field->value;
        break;
    case FLAGS:
        packet->clears_state |= (field->value & FLAG_CLEARED) != 0;
        packet->needs_state = (field->value & FLAG_NEEDS_STATE) != 0;
        break;
    case CLEARED:
        packet->clears_state |= field->value != 0;
        break;
    case DROPPED:
        packet->follows_loss = field->value != 0;
        break;
    case CLOCK:
        packet->clock = (uint32_t)field->value;
        break;
    case MACHINE:
        packet->machine = (uint32_t)field->value;
        break;
    default:
        break;
    }
}

bool sw_packet_read(sw_slice bytes, sw_packet *packet)
{
    *packet = (sw_packet){0};
    sw_cursor at = sw_cursor_over(bytes);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.type != SW_WIRE_BYTES) {
            read_number(&field, packet);
        } else if (field.number == INTERNED) {
            packet->interned = field.bytes;
        } else if (field.number == DEFAULTS) {
            packet->defaults = field.bytes;
        } else if (field.number == SW_PACKET_CLOCK_SNAPSHOT) {
            packet->clock_snapshot = field.bytes;
        } else {
            packet->kind = field.number;
            packet->content = field.bytes;
        }
    }
    return !at.failed;
}

/* Text that starts with an empty line starts as a trace does. */
static bool is_binary(sw_slice input)
{
    for (size_t i = 0; i < SW_MIN(input.size, BYTES_EXAMINED); i++) {
        if (input.data[i] < ' ' && input.data[i] != '\t' && input.data[i] != '\n' && input.data[i] != '\r')
            return true;
    }
    return false;
}

/* Whether it has something that the first message of pprof, OTLP or the contention metric never has. */
static bool is_telling(const sw_packet *packet)
{
    return packet->sequence || packet->has_timestamp || packet->kind == SW_PACKET_TRACK_EVENT ||
           packet->kind >= SW_PACKET_CONFIG || (packet->clock_snapshot.size && !packet->kind) ||
           (packet->kind == SW_PACKET_FTRACE && sw_slice_starts_with(packet->content, "\x08"));
}

bool sw_packets_recognise(sw_slice input)
{
    sw_cursor at = sw_cursor_over(input);
    for (int i = 0; i < PACKETS_EXAMINED && sw_wire_take_tag(&at, SW_PACKETS_FIELD, SW_WIRE_BYTES); i++) {
        sw_slice bytes = sw_cursor_sized(&at);
        sw_fields fields;
        sw_packet packet;
        if (at.failed || !sw_fields_read(&fields, bytes) || sw_fields_has_number(&fields, SW_PACKET_FTRACE) ||
            sw_fields_has_number(&fields, SW_PACKET_PROCESS_TREE) || sw_fields_has_bytes(&fields, SEQUENCE))
            return false;
        if (sw_packet_read(bytes, &packet) && is_telling(&packet))
            return is_binary(input);
    }
    return false;
}

static sw_status add_run(sw_packets *packets, const uint8_t *start, const uint8_t *end, sw_error *error)
{
    if (start == end || SW_VEC_PUSH(&packets->runs, sw_slice_of(start, (size_t)(end - start))))
        return SW_OK;
    return SW_FAIL_MEMORY(error);
}

/* `*room` is how many more bytes may be inflated. */
static sw_status add_compressed(const sw_packet *packet, size_t *room, sw_recording *recording, sw_packets *packets,
                                sw_error *error)
{
    sw_buffer plain = {0};
    sw_status status = packet->kind == SW_PACKET_ZSTD && sw_is_compressed(packet->content)
                           ? sw_inflate(packet->content, SW_MAX(*room, 1), &plain, error)
                           : sw_inflate_zlib(packet->content, SW_MAX(*room, 1), &plain, error);
    if (status == SW_OK && !SW_VEC_PUSH(&packets->inflated, plain))
        status = SW_FAIL_MEMORY(error);
    /* Attempts count too, so that damaged or tiny blocks cannot take time and memory without end. */
    *room -= SW_MIN(*room, plain.capacity);
    if (status != SW_OK) {
        sw_buffer_free(&plain);
        if (status != SW_ERR_MALFORMED)
            return status;
        SW_RECORDING_SKIPPED(recording, 1, "compressed packets that are damaged were left out");
        return SW_OK;
    }
    sw_cursor at = sw_cursor_over(sw_buffer_slice(&plain));
    for (sw_wire_field field; sw_wire_next(&at, &field);)
        continue;
    if (at.failed)
        SW_RECORDING_SKIPPED(recording, 1, "compressed packets that are cut short were left out");
    return plain.size ? add_run(packets, plain.data, plain.data + plain.size, error) : SW_OK;
}

sw_status sw_packets_load(sw_slice input, size_t inflated_bytes_max, sw_recording *recording, sw_packets *packets,
                          sw_error *error)
{
    size_t room = inflated_bytes_max - SW_MIN(input.size, inflated_bytes_max);
    sw_cursor at = sw_cursor_over(input);
    const uint8_t *run = at.next;
    const uint8_t *place = at.next;
    for (; sw_wire_take_tag(&at, SW_PACKETS_FIELD, SW_WIRE_BYTES); place = at.next) {
        sw_slice bytes = sw_cursor_sized(&at);
        if (at.failed)
            break;
        sw_packet packet;
        if (!sw_packet_read(bytes, &packet) || (packet.kind != SW_PACKET_DEFLATED && packet.kind != SW_PACKET_ZSTD))
            continue;
        SW_TRY(add_run(packets, run, place, error));
        run = at.next;
        sw_status status = add_compressed(&packet, &room, recording, packets, error);
        if (status == SW_ERR_LIMIT)
            return SW_FAIL(error, status, "its compressed packets inflate to more than the limit of %zu bytes",
                           inflated_bytes_max);
        SW_TRY(status);
    }
    size_t whole = (size_t)(place - input.data);
    if (whole == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "it does not start with a whole packet");
    if (whole < input.size)
        SW_RECORDING_SKIPPED(recording, 1,
                             "the trace is cut short or damaged at byte %zu of %zu; what comes before was read", whole,
                             input.size);
    return add_run(packets, run, place, error);
}

void sw_packets_free(sw_packets *packets)
{
    for (size_t i = 0; i < packets->inflated.count; i++)
        sw_buffer_free(&packets->inflated.items[i]);
    SW_VEC_FREE(&packets->inflated);
    SW_VEC_FREE(&packets->runs);
}
