/* A track event's arguments, as attributes with the dotted keys and the limits of a JSON payload. */
#pragma once

#include "formats/common/json_attributes.h"
#include "formats/perfetto/reader.h"

/* Set `in` and the recording of `payloads`, and zero the rest. */
typedef struct {
    sw_perfetto *in;
    sw_payload_reader payloads;
    sw_buffer key;
    sw_id list;
    size_t count;
} sw_annotations;

sw_id sw_annotations_read(sw_annotations *reader, sw_slice event, const sw_fields *fields);

/* The argument with this name, if its value is JSON text. Otherwise empty. */
sw_slice sw_annotations_json(sw_perfetto *in, sw_slice event, const char *name);

void sw_annotations_free(sw_annotations *reader);
