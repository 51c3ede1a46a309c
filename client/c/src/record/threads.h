/* Gives each thread of the process a timer on its own CPU clock that sends it SIGPROF, and on request one on the wall
 * clock. Such timers need no privilege, and survive neither fork nor exec; those on CPU clocks leave sleeping threads
 * alone.
 *
 * A thread enters itself if it starts through record/thread_hooks.h. Scans of /proc find the others. Only the last
 * four functions are for any thread: the rest are the recorder's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "stackwell.h"

/* Each timer takes one of the user's pending signals (RLIMIT_SIGPENDING), which the host may need too. */
#define SW_THREADS_MAX 4096

#define SW_THREAD_NAME_SIZE 17
#define SW_OWN_THREAD_COUNT 3

/* The golden ratio's fraction. Phases that are this far apart cover a period more evenly than random ones. */
#define SW_PHASE_STEP UINT64_C(0x9e3779b97f4a7c15)

/* Threads may enter from now on. `ticket` is the value that the signals carry. `phase`, in 2^64ths of a period, says
 * when the first timer first fires, and the later ones' follow from it. Without `is_scanned`, no regular scans will
 * come to remove the threads that have ended. */
void sw_threads_start(int ticket, uint64_t phase, bool is_scanned);

/* A period of 0 means no such timers. Cheap if nothing changes. */
void sw_threads_set_periods(int64_t cpu_period_ns, int64_t wall_period_ns);

/* Gives timers to new threads, apart from the library's own, and forgets those that ended. Sets *count to how many
 * there are. Fails if the calling thread, unless it is one of the library's, cannot be sampled. */
sw_result sw_threads_scan(const pid_t own_ids[SW_OWN_THREAD_COUNT], size_t *count);

/* Renews the timers of threads that took the id of one that ended between two scans. */
void sw_threads_renew_timers(void);

/* The name of a thread of any process. Left alone if the thread is gone. */
void sw_threads_read_name(pid_t id, char name[SW_THREAD_NAME_SIZE]);

/* Its name now, or the last one known, or "". */
void sw_threads_name(pid_t id, char name[SW_THREAD_NAME_SIZE]);

/* True when the main thread has ended by pthread_exit. */
bool sw_threads_main_has_ended(void);

/* Deletes the timers, and no thread enters any more. The names stay until sw_threads_free. */
void sw_threads_stop(void);
void sw_threads_free(void);

/* False in a child that clone() has made, which has its parent's profiler in memory and was not told of the fork. */
bool sw_threads_are_wanted(void);

/* The calling thread has just started. False if no profiler wants it. */
bool sw_threads_enter(void);

/* The calling thread is about to end. */
void sw_threads_leave(void);

/* For the child of a fork. */
void sw_threads_forget(void);

/* The start of that file in /proc, for a thread of any process. Leaves `text` alone if it cannot be read. */
void sw_threads_read_file(pid_t id, const char *name, char *text, size_t text_size);
