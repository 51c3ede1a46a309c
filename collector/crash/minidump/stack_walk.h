/* Finds the callers of a minidump's thread: by unwind rules, else by frame pointer, else by scanning the stack. */
#pragma once

#include "crash/minidump/minidump.h"
#include "symbols/resolver.h"

typedef struct {
    uint64_t address; /* of the next instruction: for a caller, the return address */
    sw_trust trust;
} sw_walked_frame;

/* A zeroed walk is empty. */
typedef struct {
    SW_VEC(sw_walked_frame) code_frames; /* innermost first */
    bool cut;                            /* there are more callers: than were asked for, or than could be found */
} sw_stack_walk;

/* Replaces what `walk` holds. On a processor that cannot be walked, it gives the innermost code frame alone. Fails only
 * when memory runs out. */
sw_status sw_stack_walk_run(const sw_minidump *dump, const sw_minidump_thread *thread, sw_resolver *resolver,
                            size_t depth_max, sw_stack_walk *walk, sw_error *error);
