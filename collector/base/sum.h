/* Totals are 128 bits wide: a fleet's nanoseconds outgrow 64. */
#pragma once

#include <stdint.h>

typedef __int128 sw_sum;

#define SW_SUM_TEXT_SIZE 42

/* Decimal digits. Returns a pointer into `out`. */
const char *sw_sum_format(sw_sum value, char out[SW_SUM_TEXT_SIZE]);

/* Rounds to the nearest, halves away from zero. `divisor` is positive. */
static inline sw_sum sw_sum_divide(sw_sum value, sw_sum divisor)
{
    return divisor == 1 ? value : (value + (value < 0 ? -divisor : divisor) / 2) / divisor;
}

/* The nearest value that int64 holds with either sign. */
static inline int64_t sw_sum_clamp(sw_sum value)
{
    if (value > INT64_MAX)
        return INT64_MAX;
    return value < -INT64_MAX ? -INT64_MAX : (int64_t)value;
}
