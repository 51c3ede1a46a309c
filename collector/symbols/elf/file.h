/* Reads an ELF file into an index, with libelf and libdw.
 *
 * Those libraries take memory without asking and end the process when there is none, so the collector runs this only in
 * a process of its own: see process.h. */
#pragma once

#include "base/status.h"
#include "symbols/index.h"

bool sw_elf_detect(sw_slice bytes);

/* Reads no file but this one. Appends warnings, one to a line. The index must be freed whatever the result. */
sw_status sw_elf_read(int file, sw_index *index, sw_buffer *warnings, sw_error *error);
