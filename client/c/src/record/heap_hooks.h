/* Samples the program's allocations, and keeps the table of sampled blocks that are not yet freed.
 *
 * Each thread lays points along the bytes that it allocates, at random distances whose mean is the period. A block
 * stands for one period for each point that falls in it, so the expected estimate is its size, whatever the pattern of
 * sizes. A block of a period or more is always sampled, and stands for itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SW_LIVE_SLOT_COUNT 32768

/* For each slot, the mark of the sw_allocation whose block is in use, or 0. */
typedef struct {
    _Atomic uint64_t marks[SW_LIVE_SLOT_COUNT];
} sw_live_table;

/* For a reader in this process. */
extern sw_live_table sw_own_live_table;

/* Hooks the allocator if that has not been done, and starts with no live blocks. Another table than the process's own
 * must be zeroed. False if it cannot be hooked. */
bool sw_heap_hooks_start(int64_t period_bytes, sw_live_table *table);

/* From now on the hooks only pass calls on. */
void sw_heap_hooks_stop(void);

/* For the child of a fork: stops, and leaves a shared table to the parent. */
void sw_heap_hooks_forget(void);
