/* Folded stacks: on each line, code frames from the outermost, joined by ";", then a space and a count.
 * The file says nothing of what it counts; the options `type` and `rate_hz` do. docs/reference/uploading.md has the
 * rules. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_folded;

/* The variant without counts, in which each line is one sample. Any text could be it, so it is only chosen by name. */
extern const sw_format sw_format_lines;
