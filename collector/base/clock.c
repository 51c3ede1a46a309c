#include "base/clock.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

static _Atomic int64_t skipped_ns;

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SW_SECOND + now.tv_nsec;
}

int64_t sw_clock_now(void)
{
    return read_clock(CLOCK_REALTIME) + skipped_ns;
}

int64_t sw_clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC) + skipped_ns;
}

void sw_clock_skip(int64_t duration_ns)
{
    skipped_ns += duration_ns;
}

int64_t sw_clock_skipped(void)
{
    return skipped_ns;
}

struct timespec sw_clock_deadline(int64_t duration_ns)
{
    int64_t deadline = read_clock(CLOCK_MONOTONIC) + duration_ns;
    return (struct timespec){.tv_sec = deadline / SW_SECOND, .tv_nsec = deadline % SW_SECOND};
}

const char *sw_time_format(int64_t time_ns, char out[SW_TIME_TEXT_SIZE])
{
    int64_t fraction = time_ns % SW_SECOND;
    time_t seconds = time_ns / SW_SECOND - (fraction < 0);
    fraction += fraction < 0 ? SW_SECOND : 0;
    int decimals = 9;
    for (; decimals > 0 && fraction % 1000 == 0; decimals -= 3)
        fraction /= 1000;

    struct tm fields;
    size_t size = strftime(out, SW_TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
    (void)snprintf(out + size, SW_TIME_TEXT_SIZE - size, "%s%.*" PRId64 "Z", decimals ? "." : "", decimals, fraction);
    return out;
}
