/* The symbols that this machine has for a program or library: its own, and those of its separate debug file. That is
 * looked for as debuggers do, by build id under /usr/lib/debug and by the name in .gnu_debuglink, and must be of the
 * same build. STACKWELL_DEBUG_DIR replaces /usr/lib/debug. */
#pragma once

#include "symbols/elf/identity.h"
#include "symbols/elf/process.h"

typedef struct {
    int file;
    int debug_file;         /* or -1 */
    sw_elf_summary summary; /* of the two together */
} sw_local_symbols;

/* Takes over `file`, which is or was at `path`, and may be -1. False unless it is an ELF file of that build; an empty
 * build id stands for any. It must be closed whatever the result. */
bool sw_local_symbols_open(sw_local_symbols *local, int file, const char *path, const sw_build_id *build_id);
void sw_local_symbols_close(sw_local_symbols *local);

/* Succeeds if either file can be read. The index must be freed whatever the result. */
sw_status sw_local_symbols_read(const sw_local_symbols *local, const sw_elf_limits *limits, sw_index *index,
                                sw_error *error);

/* All of the above, with no limits. */
sw_status sw_local_index_read(const char *path, const sw_build_id *build_id, sw_index *index, sw_error *error);

/* -1 unless it is a regular file. It waits for no pipe, and opens no device. */
int sw_regular_file_open(const char *path);
