/* A share of memory that many holders fill together. Past it, those with at least the mean are asked to give some up,
 * so a small holder never pays for a large one. Any thread may call these. A zeroed one is empty. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/shares.h"

typedef struct {
    atomic_size_t bytes;
    atomic_size_t holders;
} sw_fair_share;

/* `*held` is the holder's own figure, which becomes `bytes`. */
static inline void sw_fair_share_hold(sw_fair_share *share, size_t *held, size_t bytes)
{
    if (bytes == *held)
        return;
    share->bytes += bytes - *held;
    share->holders += (size_t)(bytes > 0) - (size_t)(*held > 0);
    *held = bytes;
}

static inline bool sw_fair_share_is_exceeded(const sw_fair_share *share, sw_memory_share size, size_t held)
{
    size_t bytes = share->bytes;
    return bytes > sw_share_bytes(size) && held * share->holders >= bytes;
}
