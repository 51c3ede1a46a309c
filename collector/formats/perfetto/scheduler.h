/* What the kernel's scheduler did with each thread, which says what a lock's holder was doing. */
#pragma once

#include "formats/perfetto/reader.h"

typedef enum {
    SW_THREAD_RUNNING,
    SW_THREAD_RUNNABLE,
    SW_THREAD_PREEMPTED,
    SW_THREAD_SLEEPING,
    SW_THREAD_UNINTERRUPTIBLE,
    SW_THREAD_OTHER,
    SW_THREAD_STATES,
    SW_THREAD_WOKEN = SW_THREAD_STATES, /* runnable, unless it was that or running already */
    SW_THREAD_BLOCKED_IN,               /* plus a string's id: the kernel function of its last uninterruptible sleep */
} sw_thread_state;

typedef struct {
    int64_t time_ns;
    uint32_t tid;
    uint32_t state;
} sw_thread_change;

/* In any order. */
typedef SW_VEC(sw_thread_change) sw_thread_changes;

/* From the kernel's bits for a thread that leaves its CPU. */
sw_thread_state sw_thread_state_of(uint64_t bits);

/* Adds the holder states of the recording's waits, and frees the changes. Time in which a holder holds up several
 * waiters goes to the first of them, so that it counts once. */
void sw_scheduler_finish(sw_perfetto *in, sw_thread_changes *changes);
