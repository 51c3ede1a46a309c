#include "base/system.h"

#include <signal.h>
#include <sys/random.h>
#include <unistd.h>

uint64_t sw_random(void)
{
    uint64_t value;
    if (getrandom(&value, sizeof value, GRND_NONBLOCK) == sizeof value)
        return value;
    /* Early in boot, or in a sandbox. Distinct is enough: nothing secret is made from these. */
    value = ((uint64_t)sw_clock_read(CLOCK_REALTIME) ^ (uint64_t)gettid() << 40) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 32;
}

bool sw_worker_start(sw_worker *worker, const char *name, void *(*run)(void *), void *argument)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&worker->lock, NULL);

    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool started = pthread_create(&worker->thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started)
        pthread_setname_np(worker->thread, name);
    return started;
}

void sw_worker_lock(sw_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
}

void sw_worker_unlock(sw_worker *worker)
{
    pthread_mutex_unlock(&worker->lock);
}

void sw_worker_notify(sw_worker *worker)
{
    pthread_cond_broadcast(&worker->changed);
}

bool sw_worker_wait(sw_worker *worker, int64_t deadline_ns)
{
    struct timespec deadline = sw_timespec(deadline_ns);
    return pthread_cond_timedwait(&worker->changed, &worker->lock, &deadline) == 0;
}

void sw_worker_finish(sw_worker *worker)
{
    sw_worker_lock(worker);
    worker->finished = true;
    sw_worker_notify(worker);
    sw_worker_unlock(worker);
}

bool sw_worker_join(sw_worker *worker, int64_t deadline_ns)
{
    sw_worker_lock(worker);
    while (!worker->finished && sw_worker_wait(worker, deadline_ns))
        continue;
    bool finished = worker->finished;
    sw_worker_unlock(worker);
    if (finished)
        return pthread_join(worker->thread, NULL) == 0;
    pthread_detach(worker->thread);
    return false;
}
