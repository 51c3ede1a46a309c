#include "instrument/ring.h"

#include <stdlib.h>

bool sw_ring_init(sw_ring *ring, size_t capacity)
{
    *ring = (sw_ring){.words = calloc(capacity, sizeof *ring->words), .capacity = capacity};
    return ring->words != NULL;
}

void sw_ring_free(sw_ring *ring)
{
    free((void *)ring->words);
    ring->words = NULL;
}

static _Atomic uint64_t *word_at(sw_ring *ring, size_t position)
{
    return &ring->words[position & (ring->capacity - 1)];
}

void sw_ring_clear(sw_ring *ring)
{
    for (; ring->tail != ring->head; ring->tail++)
        sw_ring_put(ring, ring->tail, 0);
}

size_t sw_ring_take(sw_ring *ring, uint64_t *out)
{
    size_t tail = ring->tail;
    size_t count = atomic_load_explicit(word_at(ring, tail), memory_order_acquire);
    if (!count)
        return 0;
    sw_ring_put(ring, tail, 0);
    for (size_t at = 0; at < count; at++) {
        out[at] = atomic_load_explicit(word_at(ring, tail + 1 + at), memory_order_relaxed);
        sw_ring_put(ring, tail + 1 + at, 0);
    }
    atomic_store_explicit(&ring->tail, tail + 1 + count, memory_order_release);
    return count;
}
