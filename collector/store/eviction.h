/* Removes whole chunks, for retention or the disk cap. Only the compaction thread calls these.
 *
 * The times that a chunk holds are in the record of removals, and that is saved, before the chunk goes. */
#pragma once

#include "store/catalog.h"

typedef struct {
    sw_partition *partition;
    sw_chunk *chunk;
    bool with_reports; /* the files of its crashes go too */
} sw_victim;

typedef SW_VEC(sw_victim) sw_victim_list;

/* Frees the list, and adds to `*evicted` for each chunk. `reason` names an option. A failure with one chunk does not
 * hold up the others. */
sw_status sw_evict_chunks(sw_source *source, sw_victim_list *victims, const char *reason, _Atomic uint64_t *evicted,
                          sw_error *error);
