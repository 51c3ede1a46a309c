/* Typed, growing arrays. A zeroed one is empty. The macros evaluate `vec` more than once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression): these take types, of pointers too. */
#define SW_VEC(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Makes room for `extra` more items. False when memory runs out, with the array unchanged. */
#define SW_VEC_RESERVE(vec, extra)                                                                             \
    ((vec)->capacity - (vec)->count >= (size_t)(extra) ||                                                      \
     ((vec)->items = sw_vec_grow((vec)->items, &(vec)->capacity, (vec)->count, (extra), sizeof *(vec)->items), \
      (vec)->capacity - (vec)->count >= (size_t)(extra)))

/* Appends the item, which may be a compound literal. False when memory runs out. */
#define SW_VEC_PUSH(vec, ...) (SW_VEC_RESERVE((vec), 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), ++(vec)->count))

/* Lengthens the array to at least `wanted` items, the new ones zeroed. False when memory runs out. */
#define SW_VEC_EXTEND(vec, wanted)                                                          \
    ((vec)->count >= (size_t)(wanted) || (SW_VEC_RESERVE((vec), (wanted) - (vec)->count) && \
                                          sw_vec_zero((vec)->items, &(vec)->count, (wanted), sizeof *(vec)->items)))

#define SW_VEC_SORT(vec, compare) sw_sort((vec)->items, (vec)->count, sizeof *(vec)->items, (compare))

#define SW_VEC_FREE(vec) (sw_free((void *)(vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression) */

/* Returns the grown array, or `items` with `capacity` unchanged on failure. */
void *sw_vec_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size);

/* Always true, to fit in an expression. */
bool sw_vec_zero(void *items, size_t *count, size_t wanted, size_t item_size);

/* qsort that accepts the NULL of an empty array. */
void sw_sort(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *));
