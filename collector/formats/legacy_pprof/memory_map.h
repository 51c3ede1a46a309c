/* The copy of /proc/self/maps that ends gperftools' profiles. */
#pragma once

#include "formats/common/native_stacks.h"

/* Maps the code that the text lists into `stacks->user`, and ignores every other line. */
void sw_memory_map_read(sw_native_stacks *stacks, sw_slice text);

/* Frees the stacks, with a warning if they are left as addresses. */
void sw_legacy_stacks_close(sw_native_stacks *stacks);
