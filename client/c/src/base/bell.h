/* Wakes one sleeping thread from anywhere, a signal handler or another process included. It starts zeroed. */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"

typedef struct {
    atomic_uint rung;
} sw_bell;

/* May change errno. */
static inline void sw_bell_ring(sw_bell *bell)
{
    if (!atomic_exchange(&bell->rung, 1))
        syscall(SYS_futex, &bell->rung, FUTEX_WAKE, 1);
}

/* Returns at once if it has rung since the last wait, and may return early. The deadline is by sw_now(). */
static inline void sw_bell_wait(sw_bell *bell, int64_t deadline_ns)
{
    struct timespec deadline = sw_timespec(deadline_ns);
    syscall(SYS_futex, &bell->rung, FUTEX_WAIT_BITSET, 0, &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    bell->rung = 0;
}
