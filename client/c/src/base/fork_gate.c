#include "base/fork_gate.h"

#include "base/system.h"

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local bool closed_by_this_thread;

void sw_fork_gate_enter(void)
{
    pthread_rwlock_rdlock(&gate);
}

void sw_fork_gate_leave(void)
{
    pthread_rwlock_unlock(&gate);
}

void sw_fork_gate_before_fork(void)
{
    struct timespec deadline = sw_timespec(sw_clock_read(CLOCK_REALTIME) + SW_SECOND);
    closed_by_this_thread = pthread_rwlock_timedwrlock(&gate, &deadline) == 0;
}

void sw_fork_gate_in_parent(void)
{
    if (closed_by_this_thread)
        pthread_rwlock_unlock(&gate);
}

void sw_fork_gate_drain(void)
{
    sw_fork_gate_before_fork();
    sw_fork_gate_in_parent();
}

void sw_fork_gate_in_child(void)
{
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}
