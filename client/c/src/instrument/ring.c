#include "instrument/ring.h"

static _Atomic uint64_t *word_at(sw_ring *ring, size_t position)
{
    return &ring->words[position & (ring->capacity - 1)];
}

void sw_ring_skip_to(sw_ring *ring, size_t position)
{
    size_t tail = ring->ends->tail;
    if (position == tail || position - tail > ring->capacity)
        return;
    for (; tail != position; tail++)
        sw_ring_put(ring, tail, 0);
    ring->ends->tail = position;
}

void sw_ring_clear(sw_ring *ring)
{
    sw_ring_skip_to(ring, ring->ends->head);
}

size_t sw_ring_take(sw_ring *ring, uint64_t *out, size_t count_max)
{
    size_t tail = ring->ends->tail;
    size_t count = atomic_load_explicit(word_at(ring, tail), memory_order_acquire);
    if (!count || count > count_max)
        return 0;
    sw_ring_put(ring, tail, 0);
    for (size_t at = 0; at < count; at++) {
        out[at] = atomic_load_explicit(word_at(ring, tail + 1 + at), memory_order_relaxed);
        sw_ring_put(ring, tail + 1 + at, 0);
    }
    atomic_store_explicit(&ring->ends->tail, tail + 1 + count, memory_order_release);
    return count;
}
