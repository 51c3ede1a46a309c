/* Reads a Breakpad .sym file: UTF-8, or UTF-16 with a byte order mark, and with its records in any order. */
#pragma once

#include "base/status.h"
#include "symbols/index.h"

/* The first bytes of the file are enough. */
bool sw_breakpad_detect(sw_slice bytes);

/* An error names the line. The index must be freed whatever the result. */
sw_status sw_breakpad_read(sw_slice bytes, sw_index *index, sw_error *error);
