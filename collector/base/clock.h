/* Clocks. Every time and duration in the collector is int64 nanoseconds unless its name says otherwise. */
#pragma once

#include <stdint.h>
#include <time.h>

#define SW_MICROSECOND INT64_C(1000)
#define SW_MILLISECOND INT64_C(1000000)
#define SW_SECOND INT64_C(1000000000)
#define SW_MINUTE (60 * SW_SECOND)
#define SW_HOUR (60 * SW_MINUTE)
#define SW_DAY (24 * SW_HOUR)

#define SW_TIME_TEXT_SIZE 40

/* Since the Unix epoch. */
int64_t sw_clock_now(void);
int64_t sw_clock_monotonic(void);

/* A seam for tests: moves every clock forward, as if the time had passed. */
void sw_clock_skip(int64_t duration_ns);
int64_t sw_clock_skipped(void);

/* The CLOCK_MONOTONIC deadline for pthread_cond_clockwait that lies `duration_ns` ahead. */
struct timespec sw_clock_deadline(int64_t duration_ns);

/* RFC 3339 in UTC, with as many groups of three decimals as the time needs. Returns `out`. */
const char *sw_time_format(int64_t time_ns, char out[SW_TIME_TEXT_SIZE]);

/* The greatest multiple of `step_ns` that is not after the time. */
static inline int64_t sw_time_floor(int64_t time_ns, int64_t step_ns)
{
    int64_t rest = time_ns % step_ns;
    return time_ns - (rest < 0 ? rest + step_ns : rest);
}
