#include "base/system.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

/* CLOSE_RANGE_UNSHARE, which older headers lack. */
#define UNSHARE_DESCRIPTORS 2U

/* A sanitizer needs standard error for its reports. */
#ifdef __SANITIZE_ADDRESS__
#define LAST_REPLACED STDOUT_FILENO
#else
#define LAST_REPLACED STDERR_FILENO
#endif

_Thread_local bool sw_inside_library __attribute__((tls_model("initial-exec")));

void sw_pause_briefly(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = SW_MILLISECOND}, NULL);
}

uint64_t sw_random(void)
{
    uint64_t value;
    if (getrandom(&value, sizeof value, GRND_NONBLOCK) == sizeof value)
        return value;
    /* Early in boot, or in a sandbox. Distinct is enough: nothing secret is made from these. */
    value = ((uint64_t)sw_clock_read(CLOCK_REALTIME) ^ (uint64_t)gettid() << 40) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 32;
}

void sw_isolate_descriptors(void)
{
    /* ThreadSanitizer takes equal numbers for one descriptor, whatever their tables. */
#if defined(SYS_close_range) && !defined(__SANITIZE_THREAD__)
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, UNSHARE_DESCRIPTORS) != 0)
        return;
    /* Our copies would keep the host's pipes open, and left free, a socket could become standard error. */
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int standard = STDIN_FILENO; standard <= LAST_REPLACED; standard++) {
        if (nothing < 0)
            close(standard);
        else
            dup2(nothing, standard);
    }
#endif
}

static void *run_worker(void *argument)
{
    sw_inside_library = true;
    const sw_worker *worker = argument;
    return worker->run(worker->argument);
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
    worker->run = run;
    worker->argument = argument;
    bool was_inside = sw_inside_library;
    sw_inside_library = true;
    bool started = pthread_create(&worker->thread, NULL, run_worker, worker) == 0;
    sw_inside_library = was_inside;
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
