/* Binary search. */
#pragma once

#include <stddef.h>

/* Declares `at` as the first position in [first, end) for which `is_before` is false, or `end`. `is_before` is an
 * expression in `at`, and must be true for all positions ahead of those where it is false.
 *
 *     SW_SEARCH(at, 0, times.count, times.items[at] < wanted_ns); */
/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is a name to declare. */
#define SW_SEARCH(at, first, end, is_before)                                      \
    size_t at = (first);                                                          \
    for (size_t at##_low = at, at##_high = (end); (at = at##_low) < at##_high;) { \
        at += (at##_high - at##_low) / 2;                                         \
        if (is_before)                                                            \
            at##_low = at + 1;                                                    \
        else                                                                      \
            at##_high = at;                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
