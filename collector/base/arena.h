/* Many allocations with one lifetime. They never move. A zeroed arena is empty. */
#pragma once

#include "base/slice.h"

typedef struct sw_arena_block sw_arena_block;

typedef struct {
    sw_arena_block *newest;
    size_t bytes; /* taken from the memory account */
} sw_arena;

/* Zeroed, and aligned for any type. NULL when memory runs out. */
void *sw_arena_alloc(sw_arena *arena, size_t count, size_t item_size);

/* Neither zeroed nor aligned. */
uint8_t *sw_arena_bytes(sw_arena *arena, size_t size);

/* The copy is followed by a NUL. Its `data` is NULL when memory runs out. */
sw_slice sw_arena_copy(sw_arena *arena, sw_slice bytes);

void sw_arena_free(sw_arena *arena);
