/* Carries records of words from any number of signal handlers to one reader, without locks or allocation.
 *
 * A writer claims room by moving `head`, fills it, and last sets the word in front of the record to its length. The
 * reader stops at a length of 0, and zeroes what it has read before it moves `tail`. Positions only ever grow. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    _Atomic uint64_t *words;
    size_t capacity;
    _Atomic size_t head;
    _Atomic size_t tail;
} sw_ring;

/* `capacity` is in words, and a power of two. */
bool sw_ring_init(sw_ring *ring, size_t capacity);
void sw_ring_free(sw_ring *ring);

/* Claims `count` words, at least one, from *position on. False if the ring is full. */
bool sw_ring_reserve(sw_ring *ring, size_t count, size_t *position);

static inline void sw_ring_put(sw_ring *ring, size_t position, uint64_t word)
{
    atomic_store_explicit(&ring->words[position & (ring->capacity - 1)], word, memory_order_relaxed);
}

void sw_ring_commit(sw_ring *ring, size_t position, size_t count);

/* Moves the oldest record to `out`, which has room for the longest, and returns its length. 0 if none is ready. */
size_t sw_ring_take(sw_ring *ring, uint64_t *out);
