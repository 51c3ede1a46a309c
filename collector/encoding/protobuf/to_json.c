#include "encoding/protobuf/to_json.h"

#include "encoding/json/writer.h"
#include "encoding/protobuf/wire.h"

static void write_number(sw_json_writer *json, const char *name, sw_proto_kind kind, uint64_t bits)
{
    char digits[SW_SUM_TEXT_SIZE];
    double real;
    memcpy(&real, &bits, sizeof real);
    if (kind == SW_PROTO_FLAG)
        sw_json_put_bool(json, name, bits != 0);
    else if (kind == SW_PROTO_DOUBLE)
        sw_json_put_real(json, name, real);
    else
        sw_json_put_text(json, name,
                         sw_sum_format(kind == SW_PROTO_VARINT ? (sw_sum)(int64_t)bits : (sw_sum)bits, digits));
}

/* NOLINTBEGIN(misc-no-recursion): the depth is that of the tables, not of the input. */
static void write_message(sw_json_writer *json, const char *name, sw_slice wire, const sw_proto_field *fields);

static void write_value(sw_json_writer *json, const sw_proto_field *field, const sw_wire_field *found)
{
    const char *name = field->repeated ? NULL : field->name;
    if (field->kind == SW_PROTO_MESSAGE) {
        write_message(json, name, found->bytes, field->fields);
    } else if (field->kind == SW_PROTO_TEXT) {
        sw_json_put_string(json, name, found->bytes);
    } else if (found->type == SW_WIRE_BYTES) {
        for (sw_cursor packed = sw_cursor_over(found->bytes); sw_cursor_left(&packed);)
            write_number(json, name, field->kind, sw_cursor_varint(&packed));
    } else {
        write_number(json, name, field->kind, found->value);
    }
}

static void write_message(sw_json_writer *json, const char *name, sw_slice wire, const sw_proto_field *fields)
{
    sw_json_open_object(json, name);
    for (const sw_proto_field *field = fields; field->name; field++) {
        if (field->repeated)
            sw_json_open_array(json, field->name);
        sw_wire_field found;
        for (sw_cursor message = sw_cursor_over(wire); sw_wire_next(&message, &found);) {
            if (found.number == field->number)
                write_value(json, field, &found);
        }
        if (field->repeated)
            sw_json_close_array(json);
    }
    sw_json_close_object(json);
}
/* NOLINTEND(misc-no-recursion) */

void sw_proto_to_json(sw_slice wire, const sw_proto_field *fields, sw_buffer *out)
{
    sw_json_writer json;
    sw_json_begin(&json, out);
    write_message(&json, NULL, wire, fields);
    sw_json_end(&json);
}
