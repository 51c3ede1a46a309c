/* Samples the program's allocations, and keeps the table of sampled blocks that are not yet freed.
 *
 * Each thread lays points along the bytes that it allocates, at random distances whose mean is the period. A block
 * stands for one period for each point that falls in it, so the expected estimate is its size, whatever the pattern of
 * sizes. A block of a period or more is always sampled, and stands for itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SW_LIVE_SLOT_COUNT 32768

/* Hooks the allocator if that has not been done, and starts with no live blocks. False if it cannot be hooked. */
bool sw_heap_hooks_start(int64_t period_bytes);

/* From now on the hooks only pass calls on. */
void sw_heap_hooks_stop(void);

/* Whether the block of an sw_allocation is still in use. */
bool sw_heap_block_is_live(uint32_t slot, uint64_t mark);
