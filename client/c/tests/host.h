/* Shared by the programs that the tests in tests/system/clients profile. They use only the public header.
 * Work is measured in CPU time, so a busy machine changes how long they take and not what they record. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "stackwell.h"

#define PATIENCE_MS 100000
#define NOT_INLINED __attribute__((noinline))

/* After a call, keeps the compiler from turning it into a jump, which would take the caller off the stack. */
#define STAY_ON_STACK() __asm__ volatile("")

#define REQUIRE(condition) require((condition), #condition, __LINE__)

static inline void require(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s is false; the library last said: %s\n", line, condition, sw_result_detail());
    _exit(1);
}

static inline long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The time is the caller's own. */
__attribute__((always_inline)) static inline void burn(long duration_ms)
{
    for (long end = cpu_ms() + duration_ms; cpu_ms() < end;) {
        for (volatile int count = 0; count < 100000; count = count + 1)
            continue;
    }
}

/* A function to be found in profiles. Its name is in its code, so that the compiler does not merge it with another. */
#define BURNER(name)                               \
    NOT_INLINED static void name(long duration_ms) \
    {                                              \
        __asm__ volatile("" : : "r"(#name));       \
        burn(duration_ms);                         \
    }

/* Sleeps on after a signal. */
static inline void sleep_ms(long duration_ms)
{
    struct timespec left = {duration_ms / 1000, duration_ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

typedef struct {
    const char *name; /* NULL ends a list */
    void (*run)(void);
} scenario;

static inline void run_scenario(const scenario *scenarios, const char *name)
{
    while (scenarios->name && strcmp(scenarios->name, name) != 0)
        scenarios++;
    REQUIRE(scenarios->name);
    scenarios->run();
}

static inline sw_profiler *start_profiler(void)
{
    sw_profiler *profiler;
    REQUIRE(sw_profiler_start(NULL, &profiler) == SW_RESULT_OK);
    return profiler;
}

/* Also makes the library look for new threads and libraries. */
static inline void flush_profiler(sw_profiler *profiler)
{
    REQUIRE(sw_profiler_flush(profiler, PATIENCE_MS) == SW_RESULT_OK);
}

static inline void stop_profiler(sw_profiler *profiler)
{
    REQUIRE(sw_profiler_stop(profiler, PATIENCE_MS) == SW_RESULT_OK);
}

static inline pthread_t start_thread(void *(*run)(void *))
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, NULL) == 0);
    return thread;
}
