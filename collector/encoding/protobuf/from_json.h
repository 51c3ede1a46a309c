/* Turns protobuf's JSON form into its wire form, by a table of fields, so that a message needs only one reader.
 *
 * Members may be spelled in lowerCamelCase or with underscores, whole numbers may be strings, and members that the
 * table lacks are ignored. Repeated numbers come out packed. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

typedef enum {
    SW_PROTO_VARINT,
    SW_PROTO_UNSIGNED, /* a varint that is written without a sign */
    SW_PROTO_ENUM,     /* a number, or the name of one of `fields` */
    SW_PROTO_FIXED64,
    SW_PROTO_FLAG,
    SW_PROTO_DOUBLE,
    SW_PROTO_TEXT,
    SW_PROTO_BASE64,
    SW_PROTO_TRACE_ID, /* 16 or 32 hex digits, as OTLP writes the ids of spans and traces; or else base64 */
    SW_PROTO_MESSAGE,
} sw_proto_kind;

/* A table ends with a zeroed row. No message may contain itself, since the tables are what bounds the nesting. */
typedef struct sw_proto_field {
    const char *name;
    unsigned number;
    sw_proto_kind kind;
    bool repeated;
    const struct sw_proto_field *fields; /* of a message */
} sw_proto_field;

/* Appends to `wire`. A failure gives the path, line and byte of the value. */
sw_status sw_proto_from_json(sw_slice json, const sw_proto_field *fields, sw_buffer *wire, sw_error *error);
