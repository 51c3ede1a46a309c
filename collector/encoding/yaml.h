/* Plain YAML, such as lists of settings, for the JSON reader. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* Appends the document as JSON of up to `bytes_max`. Every scalar but null becomes a string, and no document is null.
 * Aliases, and more than 16 levels, are refused. */
sw_status sw_yaml_to_json(sw_slice text, size_t bytes_max, sw_buffer *out, sw_error *error);
