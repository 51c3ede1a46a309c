/* heapprofd's dumps. Each gives a stack's allocations and frees since profiling began, so what was allocated is the
 * growth from dump to dump, and what is in use is what the last one leaves. */
#pragma once

#include "formats/perfetto/stacks.h"

typedef struct sw_heap_site sw_heap_site;

/* Start zeroed. */
typedef struct {
    sw_key_set keys;
    SW_VEC(sw_heap_site) sites; /* by key */
    int64_t last_dump_ns;
} sw_heaps;

void sw_heaps_read(sw_perfetto *in, sw_heaps *heaps, sw_stacks *stacks, sw_slice profile);

/* Adds what is in use, and frees the rest. */
void sw_heaps_finish(sw_perfetto *in, sw_heaps *heaps);
