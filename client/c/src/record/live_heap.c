#include "record/live_heap.h"

#include <stdlib.h>
#include <string.h>

#define DEAD_STACK_BYTES_MAX ((size_t)256 << 10)

enum {
    WORD_HASH,
    WORD_CUT,
    WORD_ADDRESSES
};

struct sw_live_block {
    uint64_t mark;
    int64_t bytes;
    uint32_t objects;
    uint32_t stack;
};

static bool is_in_use(const sw_live_heap *heap, uint32_t slot, uint64_t mark)
{
    return mark && slot < SW_LIVE_SLOT_COUNT && heap->table->marks[slot] == mark;
}

static bool is_live(const sw_live_heap *heap, uint32_t slot)
{
    return heap->blocks[slot].stack && is_in_use(heap, slot, heap->blocks[slot].mark);
}

static void drop_dead_stacks(sw_live_heap *heap)
{
    sw_intern_table kept = {0};
    for (uint32_t slot = 0; slot < SW_LIVE_SLOT_COUNT; slot++) {
        sw_live_block *block = &heap->blocks[slot];
        if (is_live(heap, slot)) {
            size_t size;
            const void *key = sw_intern_key(&heap->stacks, block->stack, &size);
            block->stack = sw_intern(&kept, key, size);
            sw_dropped_other += !block->stack;
        } else if (block->stack) {
            block->stack = 0;
        }
    }
    sw_intern_free(&heap->stacks);
    heap->stacks = kept;
    heap->compacted_bytes = kept.keys.size;
}

void sw_live_heap_add(sw_live_heap *heap, const sw_sample *allocation)
{
    const sw_allocation *facts = &allocation->facts.allocation;
    if (!is_in_use(heap, facts->slot, facts->mark))
        return;
    if (!heap->blocks)
        heap->blocks = calloc(SW_LIVE_SLOT_COUNT, sizeof *heap->blocks);
    if (!heap->blocks) {
        sw_dropped_other++;
        return;
    }
    if (heap->stacks.failed || heap->stacks.keys.size > 2 * heap->compacted_bytes + DEAD_STACK_BYTES_MAX)
        drop_dead_stacks(heap);

    const sw_stack *stack = &allocation->stack;
    uint64_t key[WORD_ADDRESSES + SW_SAMPLE_DEPTH_MAX];
    key[WORD_HASH] = stack->hash;
    key[WORD_CUT] = stack->cut;
    memcpy(key + WORD_ADDRESSES, stack->addresses, stack->depth * sizeof *key);
    uint32_t number = sw_intern(&heap->stacks, key, (WORD_ADDRESSES + stack->depth) * sizeof *key);
    heap->blocks[facts->slot] = (sw_live_block){facts->mark, facts->bytes, facts->objects, number};
    sw_dropped_other += !number;
}

static sw_stack stack_at(const sw_live_heap *heap, uint32_t number)
{
    size_t size;
    const uint64_t *key = sw_intern_key(&heap->stacks, number, &size);
    return (sw_stack){key + WORD_ADDRESSES, size / sizeof *key - WORD_ADDRESSES, key[WORD_HASH], key[WORD_CUT]};
}

void sw_live_heap_snapshot(sw_live_heap *heap, sw_batch *batch)
{
    sw_batch_sample *rows = calloc(heap->stacks.count + 1, sizeof *rows);
    if (!rows) {
        sw_dropped_other++;
        return;
    }
    batch->has_profile[SW_PROFILE_LIVE_HEAP] = true;
    for (uint32_t slot = 0; heap->blocks && slot < SW_LIVE_SLOT_COUNT; slot++) {
        const sw_live_block *block = &heap->blocks[slot];
        if (is_live(heap, slot)) {
            rows[block->stack].values[0] += block->bytes;
            rows[block->stack].values[1] += block->objects;
        }
    }
    for (uint32_t number = 1; number <= heap->stacks.count; number++) {
        if (!rows[number].values[0])
            continue;
        sw_stack stack = stack_at(heap, number);
        rows[number].profile = SW_PROFILE_LIVE_HEAP;
        rows[number].stack = sw_batch_stack_of(batch, &stack);
        sw_batch_add_sample(batch, &rows[number]);
    }
    free(rows);
}

void sw_live_heap_free(sw_live_heap *heap)
{
    free(heap->blocks);
    sw_intern_free(&heap->stacks);
    *heap = (sw_live_heap){.table = heap->table};
}
