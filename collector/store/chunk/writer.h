/* Writes segments as one chunk. Sealing and compaction are both this. Its memory follows the symbols, not the rows. */
#pragma once

#include "store/chunk/chunk_store.h"
#include "store/chunk/format.h"
#include "store/chunk/plan.h"

/* The footer comes with its names, numbers, generation and last arrival; the rest is filled in here. On failure no
 * object is left, unless only its last sync failed. */
sw_status sw_chunk_write(sw_chunk_sources *sources, sw_chunk_footer *footer, sw_chunk_store *objects, const char *key,
                         sw_error *error);
