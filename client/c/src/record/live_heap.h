/* Keeps the stack and weight of each sampled block, across batches, for snapshots of the live heap. Frees need no
 * record: record/heap_hooks.h says which blocks are still in use. Set `table`, and zero the rest. */
#pragma once

#include "record/batch.h"
#include "record/heap_hooks.h"

typedef struct sw_live_block sw_live_block;

typedef struct {
    const sw_live_table *table;
    sw_live_block *blocks;  /* by slot */
    sw_intern_table stacks; /* a hash, the flag `cut`, and the addresses */
    size_t compacted_bytes; /* the size of `stacks` when it last held only those of live blocks */
} sw_live_heap;

void sw_live_heap_add(sw_live_heap *heap, const sw_sample *allocation);

/* Adds one sample for each stack that has live blocks. */
void sw_live_heap_snapshot(sw_live_heap *heap, sw_batch *batch);

void sw_live_heap_free(sw_live_heap *heap);
