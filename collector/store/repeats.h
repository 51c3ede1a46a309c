/* Whether an upload has come before.
 *
 * The table in memory (identities.h) answers for the usual upload, which is stamped with about the time of its arrival.
 * One that could be older than the table is looked for in the chunks, where its own time says which blocks to read. */
#pragma once

#include "store/partition.h"

/* With the partition's lock. Sets `*original`, which is 0, to the number of any upload that this one repeats.
 * SW_ERR_CONFLICT if its key was used for other content within the retry window. */
sw_status sw_repeats_find(sw_partition *partition, const sw_recording *recording, int64_t *original, sw_error *error);

/* For recovery: fills the table from the heads, and from the chunks' blocks that are within the retry window. */
sw_status sw_repeats_recall(sw_partition *partition, sw_error *error);
