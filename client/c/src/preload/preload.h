/* Profiles a program that knows nothing of the library, when LD_PRELOAD names it. The profiler starts before main,
 * starts again in each forked child, and is flushed however the process ends by its own choice. */
#pragma once

#include <stdbool.h>

/* False in a child of vfork, which shares its parent's memory and must leave the profiler alone. */
bool sw_preload_is_profiling(void);

/* Before _exit or exec, which run no exit handlers. Leaves errno alone. */
void sw_preload_flush(void);

/* Ends the library's threads. True if there were any: then call resume, which leaves errno alone. */
bool sw_preload_suspend(void);
void sw_preload_resume(void);

/* Hooks the calls that change a process's user, groups and namespaces. */
void sw_preload_hook_privileges(void);

/* Hooks _exit and the exec and wait families. */
void sw_preload_hook_processes(void);

/* Hooks sigaction and signal. */
void sw_preload_hook_signals(void);
