/* The files beside a partition's chunks that hold the states of steps, so that memory need not.
 *
 *     (a state's bytes, their checksum)...  the index (an envelope)  the index's size (8 bytes)
 *
 * A file is written once. The ledger says which files there are, and which of their states still count, so saving costs
 * what has changed: the resident states go to a new file, with those of files that are small or mostly replaced. A file
 * is durable before the ledger that lists it, and is removed after the ledger that does not.
 *
 * Unless it says otherwise, each call needs the ledger's lock, and not the partition's. */
#pragma once

#include "store/partition.h"

/* The number in the name of such a file, or 0 for any other name. Needs no lock. */
int64_t sw_state_file_parse_name(const char *name);
sw_path sw_state_file_key(const sw_partition *partition, int64_t number);

/* NULL if the partition has no such file. */
sw_state_file *sw_state_file_find(const sw_partition *partition, int64_t number);

/* With the partition's lock instead. Replaces what `out` holds with the bytes of a state that is not resident.
 * SW_ERR_CORRUPT if they are damaged or gone. */
sw_status sw_state_file_read(const sw_partition *partition, const sw_step_state *state, sw_buffer *out,
                             sw_error *error);

/* For recovery. Notes a file, and puts in the table those of its states whose bits are set in `live`. */
sw_status sw_state_file_restore(sw_partition *partition, int64_t number, sw_slice live, sw_error *error);

/* Moves into new files those of the pinned states that are resident or worth moving. Then each file's `live_bytes`
 * counts those states alone. */
sw_status sw_state_files_write(sw_partition *partition, const sw_step_state_list *states, sw_error *error);

/* Once a ledger without them is durable, removes the files that have no live bytes. */
void sw_state_files_remove_unused(sw_partition *partition);

/* The number of the file whose states expire first, or 0 if none holds any. */
int64_t sw_state_files_oldest(const sw_partition *partition);
