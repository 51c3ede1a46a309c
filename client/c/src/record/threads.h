/* Finds the process's threads in /proc, and gives each a timer on its own CPU clock that sends it SIGPROF.
 * Such timers need no privilege, leave sleeping threads alone, and survive neither fork nor exec. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/bytes.h"
#include "stackwell.h"

/* Each timer takes one of the user's pending signals (RLIMIT_SIGPENDING), which the host may need too. */
#define SW_THREADS_MAX 4096

/* Set the first three fields and zero the rest. One thread at a time uses it. */
typedef struct {
    int64_t period_ns;
    int ticket;       /* the value that the signals carry */
    pid_t own_ids[3]; /* the library's threads, which are left out */
    size_t count;     /* of the threads that the latest scan found */
    bool disarmed;
    sw_bytes threads; /* in order of id */
} sw_threads;

/* Gives timers to new threads and forgets those that ended. Fails if the calling thread, unless it is one of the
 * library's, cannot be sampled. */
sw_result sw_threads_scan(sw_threads *threads);

/* Renews the timers of threads that took the id of one that ended between two scans. */
void sw_threads_renew_timers(sw_threads *threads);

/* Its name now, or the last one known, or "". Valid until the next scan. */
const char *sw_threads_name(sw_threads *threads, pid_t id);

/* True when all the host's threads have ended, the main one by pthread_exit, so that only ours keep it alive. */
bool sw_threads_host_has_ended(const sw_threads *threads);

/* Deletes the timers, and later scans make no new ones. The names stay. */
void sw_threads_disarm(sw_threads *threads);

void sw_threads_free(sw_threads *threads);
