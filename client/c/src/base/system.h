/* Clocks, random numbers, and the library's own threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define SW_MILLISECOND INT64_C(1000000)
#define SW_SECOND INT64_C(1000000000)
#define SW_NEVER INT64_MAX

/* Nanoseconds, or 0 if the clock is gone. Safe in a signal handler. */
static inline int64_t sw_clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * SW_SECOND + now.tv_nsec;
}

/* Deadlines and sample times are on this clock. */
static inline int64_t sw_now(void)
{
    return sw_clock_read(CLOCK_MONOTONIC);
}

/* The kernel's name for the CPU clock of any process. It can be read until the process has been waited for. */
static inline clockid_t sw_process_clock(pid_t id)
{
    return (clockid_t)(~(unsigned)id << 3 | 2);
}

static inline struct timespec sw_timespec(int64_t time_ns)
{
    return (struct timespec){.tv_sec = time_ns / SW_SECOND, .tv_nsec = time_ns % SW_SECOND};
}

static inline int64_t sw_earlier(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static inline int64_t sw_later(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

/* A millisecond. Safe in a signal handler, and the thread cannot be cancelled here. */
void sw_pause_briefly(void);

/* Keeps no state, so a forked child does not repeat its parent's numbers. */
uint64_t sw_random(void);

/* Gives the calling thread a descriptor table of its own, with none of the host's files in it. Then the host may close
 * all its descriptors, or count on getting the lowest free one, and its children inherit none of ours.
 * Needs Linux 5.9; before that, the table stays shared. */
void sw_isolate_descriptors(void);

/* True on the library's own threads, and on the host's while they do the library's work. Hooks then record nothing. */
extern _Thread_local bool sw_inside_library __attribute__((tls_model("initial-exec")));

/* A thread of the library, with the lock that guards what it shares. It has every signal blocked, so it takes none
 * that is meant for the host, and is never sampled. */
typedef struct {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool finished;
    void *(*run)(void *);
    void *argument;
} sw_worker;

bool sw_worker_start(sw_worker *worker, const char *name, void *(*run)(void *), void *argument);

void sw_worker_lock(sw_worker *worker);
void sw_worker_unlock(sw_worker *worker);

/* Wakes all who wait. The lock is held. */
void sw_worker_notify(sw_worker *worker);

/* Waits for a notification, with the lock held. False once the deadline has passed. */
bool sw_worker_wait(sw_worker *worker, int64_t deadline_ns);

/* The thread's last act. */
void sw_worker_finish(sw_worker *worker);

/* False if the thread has not finished by the deadline. It is then left to itself, and what it uses must stay. */
bool sw_worker_join(sw_worker *worker, int64_t deadline_ns);
