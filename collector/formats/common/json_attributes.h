/* Turns a JSON payload into attributes. Nested members get dotted keys, as in "data.frames.0.url". They are added in
 * the order of their names, so that the order in which they were written makes no difference. */
#pragma once

#include "base/buffer.h"
#include "encoding/json/reader.h"
#include "model/recording.h"

/* What lies past these is left out, with a warning. */
#define SW_PAYLOAD_VALUES_MAX 256
#define SW_PAYLOAD_KEY_BYTES_MAX 160
#define SW_PAYLOAD_TEXT_BYTES_MAX 4096

/* Sees each top-level member. False leaves it out. If it sets `*text`, that string is the value. */
typedef bool sw_payload_filter(void *context, sw_json_member member, sw_id *text);

typedef struct sw_payload_item sw_payload_item;

/* Reusable. Set `recording`, and perhaps the filter, and zero the rest. */
typedef struct {
    sw_recording *recording;
    sw_payload_filter *filter;
    void *context;
    SW_VEC(sw_payload_item) pending;
    sw_buffer key;
} sw_payload_reader;

/* Appends to `list`, which may be 0, and returns the longer list. Keys start with `prefix`, which may be empty. */
sw_id sw_payload_read(sw_payload_reader *reader, sw_id list, const char *prefix, sw_json payload);

/* Says that the value at `key` is past the limits. */
void sw_payload_warn_left_out(sw_recording *recording, sw_slice key);

void sw_payload_reader_free(sw_payload_reader *reader);
