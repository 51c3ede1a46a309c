/* Merges chunks, and applies tombstones. One thread does this or retention at a time, so it alone takes chunks out of
 * a partition.
 *
 * A merged chunk is durable before those that it replaces are removed, and before the tombstones that it applied are
 * forgotten. It has a higher generation, by which recovery prefers it. */
#pragma once

#include "store/catalog.h"

typedef struct {
    bool eager;                  /* merge as far as a chunk's size allows, and not only what is due */
    const atomic_bool *stopping; /* abandons a merge, with SW_ERR_BUSY */
    _Atomic uint64_t *merges;    /* counts them */
} sw_compaction;

/* A failure in one partition does not hold up the others. */
sw_status sw_compact_chunks(sw_catalog *catalog, const sw_compaction *how, sw_error *error);
