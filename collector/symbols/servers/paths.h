/* Where a symbol server keeps a file. Each appends the path, or gives false if such a server cannot have the file. */
#pragma once

#include "symbols/symbol_store.h"

/* /buildid/ID/PART, where the part is "debuginfo" or "executable"; or /buildid/ID/source/PATH. */
bool sw_debuginfod_path(const sw_wanted *wanted, const char *part, sw_buffer *path);

/* /NAME/DEBUG_ID/NAME.sym */
bool sw_breakpad_path(const sw_wanted *wanted, sw_buffer *path);
