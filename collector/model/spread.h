/* An upload's untimed amounts are spread evenly over the time in which they built up. Shares of them are fixed-point
 * numbers, so that they add up to the same in any order and in any grouping. */
#pragma once

#include "base/sum.h"

#define SW_SHARE_BITS 40
#define SW_SHARE_ONE ((sw_sum)1 << SW_SHARE_BITS)

/* The share of an amount that built up in the first `elapsed_ns` of `length_ns`, times SW_SHARE_ONE. The share of any
 * other part of the time is a difference of two of these. */
static inline sw_sum sw_share_elapsed(sw_sum amount, int64_t elapsed_ns, int64_t length_ns)
{
    if (elapsed_ns <= 0 || elapsed_ns >= length_ns)
        return elapsed_ns <= 0 ? 0 : amount * SW_SHARE_ONE;
    return (sw_sum)((long double)amount * elapsed_ns / length_ns * (long double)SW_SHARE_ONE);
}
