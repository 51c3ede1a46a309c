/* What `stackwell verify` does, for the commands that end with it. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* Returns the exit status. With a `json_line` (json_line.h) it adds to that, prints it in place of text, and frees it.
 */
int sw_verify_and_print(const char *directory, sw_buffer *json_line, sw_error *error);
