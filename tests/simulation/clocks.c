/* Preloaded into the simulation's collector, whose clocks it moves by two offsets in the file SIMULATED_CLOCKS.
 *
 * libfaketime has one offset for both clocks, so it cannot tell time that passes from a clock that is wrong, and it
 * does not reach pthread_cond_clockwait, in which the collector's background jobs sleep. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
/* How soon a sleeper notices that the clocks have passed its deadline. */
#define POLL_NS (SECOND / 50)

typedef struct {
    _Atomic int64_t monotonic_ns;
    _Atomic int64_t realtime_ns;
} clock_offsets;

static const clock_offsets *offsets;
static int (*real_gettime)(clockid_t, struct timespec *);
static int (*real_clockwait)(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);

/* Another library's constructor may read a clock before this one's has run. */
__attribute__((constructor)) static void set_up(void)
{
    *(void **)&real_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    *(void **)&real_clockwait = dlsym(RTLD_NEXT, "pthread_cond_clockwait");
    const char *path = getenv("SIMULATED_CLOCKS");
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0 || (offsets = mmap(NULL, sizeof *offsets, PROT_READ, MAP_SHARED, file, 0)) == MAP_FAILED)
        abort();
    close(file);
}

static int64_t nanoseconds_of(const struct timespec *time)
{
    return time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec time_of(int64_t time_ns)
{
    return (struct timespec){.tv_sec = time_ns / SECOND, .tv_nsec = time_ns % SECOND};
}

static int64_t offset_of(clockid_t clock)
{
    if (clock == CLOCK_REALTIME)
        return offsets->realtime_ns;
    return clock == CLOCK_MONOTONIC ? offsets->monotonic_ns : 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones. */

int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!offsets)
        set_up();
    int result = real_gettime(clock, time);
    if (result == 0)
        *time = time_of(nanoseconds_of(time) + offset_of(clock));
    return result;
}

/* Before the deadline it wakes spuriously, which callers must allow for anyway. */
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *deadline)
{
    struct timespec now;
    real_gettime(clock, &now);
    int64_t due_ns = nanoseconds_of(deadline) - offset_of(clock);
    int64_t poll_ns = nanoseconds_of(&now) + POLL_NS;
    if (due_ns <= nanoseconds_of(&now))
        return ETIMEDOUT;
    struct timespec wake = time_of(due_ns < poll_ns ? due_ns : poll_ns);
    int result = real_clockwait(condition, mutex, clock, &wake);
    return result == ETIMEDOUT ? 0 : result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
