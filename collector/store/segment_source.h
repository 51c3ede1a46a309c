/* How the store makes segments, and what it alone may ask of them. */
#pragma once

#include "store/chunk/chunk.h"
#include "store/head/head.h"
#include "store/number_set.h"

/* With the partition's lock held. `deleted` must outlive the segment. NULL when memory runs out. */
sw_segment *sw_segment_of_chunk(sw_chunk *chunk, const sw_number_set *deleted);
sw_segment *sw_segment_of_head(sw_head *head, const sw_number_set *deleted);

void sw_segment_destroy(sw_segment *segment);
