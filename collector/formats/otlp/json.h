/* An OTLP profiles request in JSON, whose members say by name what they are, in every release since v1.8. */
#pragma once

#include "encoding/json/outline.h"

bool sw_otlp_json_recognises(const sw_json_outline *outline);

/* Appends the same request in protobuf, with the current release's numbers. */
sw_status sw_otlp_json_to_wire(sw_slice json, sw_buffer *wire, sw_error *error);
