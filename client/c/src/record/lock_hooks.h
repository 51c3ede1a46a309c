/* Records long waits for pthread mutexes, and who held them.
 *
 * Locking a free mutex only notes the caller's address. A thread that has to wait says so in a shared table, and a
 * holder that finds there, as it unlocks, that others have waited long enough records its own stack. That record comes
 * before the waiters' in the ring, and record/waits.h joins them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Hooks the mutex calls if that has not been done. False if they cannot be hooked. */
bool sw_lock_hooks_start(int64_t wait_min_ns);

/* From now on the hooks only pass calls on. */
void sw_lock_hooks_stop(void);

/* For the child of a fork, in which nobody waits. */
void sw_lock_hooks_forget(void);

/* What sw_mutex_set_name called it, or NULL. */
const char *sw_mutex_name(uintptr_t mutex);
