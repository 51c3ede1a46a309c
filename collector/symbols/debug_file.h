/* Makes an index of whatever a user sends as a debug file. */
#pragma once

#include "symbols/elf/process.h"

/* How many of a file's first bytes sw_debug_file_detect looks at. */
#define SW_DEBUG_FILE_HEAD_BYTES 1024

/* True for ELF, for Breakpad's text, for a ProGuard map and for an index. */
bool sw_debug_file_detect(sw_slice head);

/* Reads one of those, a source map, or a script that holds its map; plain, or compressed with gzip or zstd. It frees
 * the buffer, and appends warnings, one to a line. The index must be freed whatever the result. */
sw_status sw_debug_file_read(sw_buffer *file, size_t inflated_bytes_max, const sw_elf_limits *limits, sw_index *index,
                             sw_buffer *warnings, sw_error *error);
