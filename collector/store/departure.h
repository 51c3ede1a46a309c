/* Frees the partition and the folder of a service that is gone: one with no uploads and no states left.
 *
 * Its ledger keeps the journal from bringing back sealed uploads, so it stays until the journal has none of them. It
 * also keeps their numbers from being given out again, which Kafka's cursors and message ids rely on. So the highest
 * number of any service that has gone is first saved in DATA/numbers, and new partitions go on from there.
 *
 * Only the compaction thread calls this. */
#pragma once

#include "store/orphans.h"

/* One that is in use just now is left for the next call. */
sw_status sw_departure_free_partitions(sw_catalog *catalog, const sw_orphans *orphans, sw_error *error);

/* For recovery: reads the highest number of any service that has gone. Damage is noted. */
sw_status sw_departure_restore(sw_catalog *catalog, int64_t *last_number, sw_error *error);
