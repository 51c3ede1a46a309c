/* Carries records of words from any number of threads and signal handlers to one reader, without locks or allocation.
 *
 * A writer claims room by moving `head`, fills it, and last sets the word in front of the record to its length. The
 * reader stops at a length of 0, and zeroes what it has read before it moves `tail`. Positions only ever grow. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Holds no pointer, so that it and the words may lie in memory that two processes share. */
typedef struct {
    _Atomic size_t head;
    char apart[64]; /* so that the reader does not take the writers' cache line with each record */
    _Atomic size_t tail;
} sw_ring_ends;

/* It borrows the words and the ends, which start zeroed. */
typedef struct {
    _Atomic uint64_t *words;
    size_t capacity; /* in words, and a power of two */
    sw_ring_ends *ends;
} sw_ring;

/* Claims `count` words, at least one, from *position on. False if the ring is full. */
static inline bool sw_ring_reserve(sw_ring *ring, size_t count, size_t *position)
{
    size_t head;
    do {
        /* In this order the tail cannot be ahead of the head. */
        size_t tail = ring->ends->tail;
        head = ring->ends->head;
        if (head - tail + count + 1 > ring->capacity)
            return false;
    } while (!atomic_compare_exchange_weak(&ring->ends->head, &head, head + count + 1));
    *position = head + 1;
    return true;
}

static inline void sw_ring_put(sw_ring *ring, size_t position, uint64_t word)
{
    atomic_store_explicit(&ring->words[position & (ring->capacity - 1)], word, memory_order_relaxed);
}

/* Puts the first `count` words of any object. */
static inline void sw_ring_put_words(sw_ring *ring, size_t position, const void *object, size_t count)
{
    _Atomic uint64_t *words = ring->words;
    size_t mask = ring->capacity - 1;
#pragma GCC unroll 8
    for (size_t at = 0; at < count; at++) {
        uint64_t word;
        __builtin_memcpy(&word, (const char *)object + at * sizeof word, sizeof word);
        atomic_store_explicit(&words[(position + at) & mask], word, memory_order_relaxed);
    }
}

static inline void sw_ring_commit(sw_ring *ring, size_t position, size_t count)
{
    atomic_store_explicit(&ring->words[(position - 1) & (ring->capacity - 1)], count, memory_order_release);
}

/* The reader touched these words last, perhaps on another core, so the records after `position` would wait for them. */
static inline void sw_ring_prefetch(const sw_ring *ring, size_t position)
{
    __builtin_prefetch((const void *)&ring->words[(position + 32) & (ring->capacity - 1)], 1);
}

/* The words that are claimed and not yet taken. */
static inline size_t sw_ring_used(const sw_ring *ring)
{
    size_t tail = ring->ends->tail;
    return ring->ends->head - tail;
}

/* Empties a ring that nobody else uses, even if records were left half written. */
void sw_ring_clear(sw_ring *ring);

/* Moves the oldest record to `out`, which has room for `count_max` words, and returns its length. 0 if none is ready,
 * or it claims to be longer. */
size_t sw_ring_take(sw_ring *ring, uint64_t *out, size_t count_max);

/* Discards all before `position`, where writers that are gone may have left a record unfinished. */
void sw_ring_skip_to(sw_ring *ring, size_t position);
