#include "forward/encoding.h"

#include <assert.h>

#include "encoding/json/writer.h"

void sw_aggregate_write_protobuf(const sw_aggregate *message, sw_buffer *out)
{
    if (sw_buffer_reserve(out, protobuf_c_message_get_packed_size(&message->base)))
        out->size += protobuf_c_message_pack(&message->base, out->data + out->size);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the schema, which has no cycle. */

static void write_fields(sw_json_writer *json, const ProtobufCMessage *message);

static void write_part(sw_json_writer *json, const char *name, const ProtobufCMessage *part)
{
    if (!part)
        return;
    if (part->descriptor == &stackwell__v1__aggregate__sum__descriptor) {
        sw_json_put_integer(json, name, sw_aggregate_sum_value((const sw_aggregate_sum *)part));
        return;
    }
    sw_json_open_object(json, name);
    write_fields(json, part);
    sw_json_close_object(json);
}

static void write_value(sw_json_writer *json, const char *name, ProtobufCType type, const void *values, size_t index)
{
    switch (type) {
    case PROTOBUF_C_TYPE_SINT32:
        sw_json_put_integer(json, name, ((const int32_t *)values)[index]);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
        sw_json_put_integer(json, name, ((const int64_t *)values)[index]);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        sw_json_put_bool(json, name, ((const protobuf_c_boolean *)values)[index]);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        sw_json_put_real(json, name, ((const double *)values)[index]);
        break;
    case PROTOBUF_C_TYPE_STRING:
        sw_json_put_text(json, name, ((const char *const *)values)[index]);
        break;
    default:
        assert(type == PROTOBUF_C_TYPE_MESSAGE);
        write_part(json, name, ((const ProtobufCMessage *const *)values)[index]);
    }
}

static void write_labels(sw_json_writer *json, const sw_aggregate *message)
{
    sw_json_open_object(json, "labels");
    for (size_t i = 0; i < message->n_labels; i++)
        sw_json_put_text(json, message->labels[i]->key, message->labels[i]->value);
    sw_json_close_object(json);
}

static void write_fields(sw_json_writer *json, const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *member = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        if (field->descriptor == &stackwell__v1__aggregate__labels_entry__descriptor) {
            write_labels(json, (const sw_aggregate *)message);
        } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
            if (*(const uint32_t *)quantifier == field->id)
                write_fields(json, *(const ProtobufCMessage *const *)member);
        } else if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            sw_json_open_array(json, field->name);
            for (size_t index = 0; index < *(const size_t *)quantifier; index++)
                write_value(json, NULL, field->type, *(const void *const *)member, index);
            sw_json_close_array(json);
        } else {
            write_value(json, field->name, field->type, member, 0);
        }
    }
}

/* NOLINTEND(misc-no-recursion) */

void sw_aggregate_write_json(const sw_aggregate *message, sw_buffer *out)
{
    sw_json_writer json;
    sw_json_begin(&json, out);
    write_part(&json, NULL, &message->base);
    sw_json_end(&json);
}
