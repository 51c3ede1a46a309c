/* The number that stands for "not measured" or "not stated". */
#pragma once

#include <stdint.h>

#define SW_ABSENT INT64_MIN

static inline int64_t sw_or_zero(int64_t number)
{
    return number == SW_ABSENT ? 0 : number;
}
