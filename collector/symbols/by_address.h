/* Sorts and searches arrays of items whose first member is a 64-bit address. */
#pragma once

#include "base/search.h"
#include "base/slice.h"

static inline int sw_compare_addresses(const void *left, const void *right)
{
    return SW_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The last item that does not start after the address, or NULL. */
static inline const void *sw_item_at(const void *items, size_t count, size_t item_size, uint64_t address)
{
    SW_SEARCH(after, 0, count, sw_compare_addresses((const char *)items + after * item_size, &address) <= 0);
    return after ? (const char *)items + (after - 1) * item_size : NULL;
}

#define SW_ITEM_AT(vec, address) sw_item_at((vec)->items, (vec)->count, sizeof *(vec)->items, (address))
