/* Walks stacks into a crash note. Safe in a signal handler, for one caller at a time, which has pinned the modules. */
#pragma once

#include <signal.h>

#include "stack/modules.h"
#include "upload/crash_note.h"

/* Starts the note afresh, with no signal yet, from the calling thread's stack at `context`. */
void sw_crash_stacks_write_own(sw_crash_note *note, const sw_module_map *modules, const siginfo_t *signal,
                               const ucontext_t *context);

/* Only for a process that is about to end. Has each other thread walk its own stack, and waits a second at most for
 * that. They then stand still, so that the program does nothing that it would not have lived to do. With
 * `spares_running`, only those that were woken do: the rest may hold locks that the library's threads need. */
void sw_crash_stacks_write_others(sw_crash_note *note, const sw_module_map *modules, bool spares_running);
