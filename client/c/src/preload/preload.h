/* Profiles a program that knows nothing of the library, when LD_PRELOAD names it, from before main.
 *
 * Under a supervisor each process is a writer (supervise/writer.h), and has no thread of ours. Without one, the program
 * gets a profiler of its own, and its forked children become writers under a detached supervisor. Only a program that
 * is linked with the library, and may record spans and labels, has a profiler of its own in each process. */
#pragma once

#include <stdbool.h>

/* False in a child of vfork, which shares its parent's memory and must leave the profiler alone. */
bool sw_preload_is_profiling(void);

/* Ends the library's threads. True if there were any: then call resume, which leaves errno alone. */
bool sw_preload_suspend(void);
void sw_preload_resume(void);

/* Hooks the calls that change a process's user, groups and namespaces. */
void sw_preload_hook_privileges(void);

/* Hooks the wait family. */
void sw_preload_hook_waits(void);
void sw_preload_hook_syscall(void);

/* Hooks dlopen, dlsym and dlerror. */
void sw_preload_hook_loader(void);
