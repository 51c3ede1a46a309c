/* How the store makes segments, and what it alone may ask of them. */
#pragma once

#include "store/chunk/chunk.h"
#include "store/head/head.h"
#include "store/number_set.h"

/* The partition's lock, or another user, keeps the chunk meanwhile; a head needs the lock. `deleted` must outlive the
 * segment. NULL when memory runs out. */
sw_segment *sw_segment_of_chunk(sw_chunk *chunk, const sw_number_set *deleted);
sw_segment *sw_segment_of_head(sw_head *head, const sw_number_set *deleted);

/* Another reader of the same uploads, which the original must outlive. NULL when memory runs out. */
sw_segment *sw_segment_duplicate(const sw_segment *original);

/* For the segment of a head, before anything else. Reads a deferred head's bodies once for all passes. An upload whose
 * body is damaged must not strand the others: it then has no rows, and counts as left out. */
sw_status sw_segment_prepare_sealing(sw_segment *segment, sw_error *error);
