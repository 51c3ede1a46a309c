/* Carries the trusted clock from one run to the next, in DATA/clock. Losing the file costs only precision. */
#pragma once

#include "store/catalog.h"

/* Once the stored data has been read, and before any of it expires. Without a record, the clock is trusted only as far
 * as the newest upload's arrival. Neither call does anything for a shard, whose clock is in its manifest. */
sw_status sw_clock_record_restore(sw_catalog *catalog, sw_error *error);

void sw_clock_record_save(const sw_store_options *options);
