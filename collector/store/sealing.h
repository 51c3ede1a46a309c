/* Turns heads into chunks, and lets the journal go. One round runs at a time, on several threads if it has
 * many services to seal.
 *
 * The order is: the chunk is durable; then the ledger; then the journal's files are removed. After a crash between
 * any two, recovery skips the records that a chunk has, and takes from them only the states that the ledger lacks. */
#pragma once

#include "store/catalog.h"
#include "store/chunk/plan.h"

/* One seal takes at most this part of the disk cap in heads, unless a single head is larger. */
#define SW_HEADS_IN_DISK_CAP 8

/* Seals the heads that are due, or with `everything` all of them, and adds to `*sealed` for each chunk. A failure in
 * one partition does not hold up the others. */
sw_status sw_seal_heads(sw_catalog *catalog, bool everything, _Atomic uint64_t *sealed, sw_error *error);

/* Writes the segments of a snapshot as a chunk that has these numbers, generation and last arrival, and opens it. */
sw_status sw_partition_write_chunk(sw_partition *partition, sw_chunk_sources *sources, sw_chunk_facts facts,
                                   sw_chunk **chunk, sw_error *error);

/* Whether heads take a sixth more than their share of memory. It never blocks. */
bool sw_sealing_is_behind(const sw_catalog *catalog);
