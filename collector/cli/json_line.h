/* What --json prints where a command has more to say than a collector's reply: one object on one line.
 *
 * Members are added to a buffer that starts zeroed. Their names need no escapes. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Text that is not UTF-8, as a path may be, is repaired. */
void sw_json_line_put_string(sw_buffer *line, const char *name, sw_slice value);
void sw_json_line_put_text(sw_buffer *line, const char *name, const char *value);
void sw_json_line_put_count(sw_buffer *line, const char *name, uint64_t value);
void sw_json_line_put_flag(sw_buffer *line, const char *name, bool value);
/* `value` is JSON already. */
void sw_json_line_put_raw(sw_buffer *line, const char *name, sw_slice value);

/* Leaves the buffer zeroed. If memory ran out it ends the program, since a script must not miss a line unawares. */
void sw_json_line_print(sw_buffer *line, FILE *out);
