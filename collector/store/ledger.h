/* A partition's ledger: the one small object beside its chunks, replaced whole. It holds what must outlive the journal
 * and is not an upload: the tombstones, which states of steps count (state_files.h), and how far numbers have been
 * given out. The callers of these hold neither of the partition's locks. */
#pragma once

#include "store/partition.h"

#define SW_LEDGER_NAME "ledger"

/* Saves the partition's ledger as it stands, which moves its resident states to disk. */
sw_status sw_ledger_save(sw_partition *partition, sw_error *error);

/* As the sink's `delete_uploads`. Nothing changes unless the tombstone is durable. */
sw_status sw_ledger_delete(sw_partition *partition, const sw_upload *uploads, size_t count, sw_error *error);

/* Removes from the tombstones the members of `purged` within `span`, which no chunk holds any more. */
sw_status sw_ledger_forget_purged(sw_partition *partition, const sw_number_set *purged, sw_number_range span,
                                  sw_error *error);

/* Gives up the file of states that would expire first, to make room under the option that `reason` names. The uploads
 * that miss them say so in their coverage. `*shed` is false if there is no such file. */
sw_status sw_ledger_shed(sw_partition *partition, const char *reason, bool *shed, sw_error *error);

/* Reads a folder's ledger into `bytes`, and gives its names, and the rest to pass to sw_ledger_restore. That notes in
 * `damaged` the files of states that it cannot read. */
sw_status sw_ledger_read(sw_chunk_store *objects, const char *folder, sw_buffer *bytes, sw_slice *tenant,
                         sw_slice *service, sw_cursor *rest, sw_error *error);
sw_status sw_ledger_restore(sw_slice bytes, sw_cursor rest, sw_partition *partition, sw_damage_list *damaged,
                            sw_error *error);

/* From the first bytes of a ledger's file, unchecked. INT64_MAX if they are not a ledger's. */
int64_t sw_ledger_peek_sealed_number(sw_slice start);
