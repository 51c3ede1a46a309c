/* Reads protobuf's text format field by field, without a schema. A list, as in `name: [1, 2]`, comes as that field
 * repeated. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

#define SW_TEXT_PROTO_DEPTH_MAX 64

typedef enum {
    SW_TEXT_PROTO_WORD,   /* a number, or an identifier such as `true` */
    SW_TEXT_PROTO_STRING, /* one or more quoted pieces */
    SW_TEXT_PROTO_OPEN,   /* a message, whose fields follow */
    SW_TEXT_PROTO_CLOSE,  /* the end of a message; it has no name */
    SW_TEXT_PROTO_END,    /* of the text */
} sw_text_proto_kind;

typedef struct {
    sw_text_proto_kind kind;
    sw_slice name;
    sw_slice value; /* as written */
} sw_text_proto_field;

typedef struct {
    sw_slice text;
    size_t offset;
    size_t depth;
    struct {
        uint8_t closer;
        sw_slice list_name; /* not empty while a list at this depth is being read */
    } levels[SW_TEXT_PROTO_DEPTH_MAX + 1];
} sw_text_proto;

void sw_text_proto_init(sw_text_proto *reader, sw_slice text);

/* A failure names the line. */
sw_status sw_text_proto_next(sw_text_proto *reader, sw_text_proto_field *field, sw_error *error);

/* Reads past the end of the message that was just opened. */
sw_status sw_text_proto_skip_message(sw_text_proto *reader, sw_error *error);

/* The line that the reader has reached, from 1. */
size_t sw_text_proto_line(const sw_text_proto *reader);

/* Appends a string's value with its escapes undone. False if one is not valid. */
bool sw_text_proto_unquote(sw_slice value, sw_buffer *out);

/* A word in decimal, hexadecimal or octal. False if it is none of these, or does not fit. */
bool sw_text_proto_integer(sw_slice word, int64_t *value);
bool sw_text_proto_flag(sw_slice word, bool *value);
