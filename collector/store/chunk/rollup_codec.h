/* The stream of a chunk's directory that lists its ladders, rollups and level runs. */
#pragma once

#include "store/chunk/format.h"

/* A rollup has stacks if its place is not empty. */
void sw_rollups_write(const sw_chunk_directory *directory, sw_buffer *out);

/* Adds to a directory that has its series and layouts. An empty stream lists nothing. */
sw_status sw_rollups_read(sw_slice bytes, sw_chunk_directory *directory, sw_error *error);

/* Stored sums leave room in 128 bits for a query to add up a great many. */
static inline bool sw_rollup_total_fits(sw_sum total)
{
    sw_sum limit = (sw_sum)1 << (63 + SW_ROLLUP_LOW_BITS);
    return total > -limit && total < limit;
}

static inline bool sw_rollup_high_fits(int64_t high, int64_t hold_unit_ns)
{
    int64_t product = 0;
    return !__builtin_mul_overflow(high, hold_unit_ns, &product) && product != SW_ABSENT;
}
