/* Reads the files that a user names, which may be pipes. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* Appends all of the file; "-" is standard input. The caller adds the path to an error. */
sw_status sw_input_read(const char *path, size_t bytes_max, sw_buffer *out, sw_error *error);
