/* A partition's ledger: the one small object beside its chunks, replaced whole. It holds what must outlive the journal
 * and is not an upload: the tombstones, the states of steps, and how far numbers have been given out. */
#pragma once

#include "store/partition.h"

#define SW_LEDGER_NAME "ledger"

/* Saves the partition's ledger as it stands. The caller holds neither lock. */
sw_status sw_ledger_save(sw_partition *partition, sw_error *error);

/* As sw_store_delete. Nothing changes unless the tombstone is durable. */
sw_status sw_ledger_delete(sw_partition *partition, const sw_upload *uploads, size_t count, sw_error *error);

/* Removes from the tombstones the members of `purged` within `span`, which no chunk holds any more. */
sw_status sw_ledger_forget_purged(sw_partition *partition, const sw_number_set *purged, sw_number_range span,
                                  sw_error *error);

/* Reads a folder's ledger into `bytes`, and gives its names, and the rest to pass to sw_ledger_restore. */
sw_status sw_ledger_read(sw_chunk_store *objects, const char *folder, sw_buffer *bytes, sw_slice *tenant,
                         sw_slice *service, sw_cursor *rest, sw_error *error);
sw_status sw_ledger_restore(sw_cursor rest, sw_partition *partition, sw_error *error);

/* From the first bytes of a ledger's file, unchecked. INT64_MAX if they are not a ledger's. */
int64_t sw_ledger_peek_sealed_number(sw_slice start);
