/* Says what an upload seems to be when it is none of our formats. */
#pragma once

#include "base/buffer.h"

/* What it is, if it is text of a well-known kind that could be taken for folded stacks or for damaged JSON. Otherwise
 * NULL. */
const char *sw_foreign_text_kind(sw_slice input);

/* Appends a phrase such as "a zip archive (upload the files inside it)". The input is not empty, and not JSON. */
void sw_foreign_describe(sw_slice input, sw_buffer *out);
