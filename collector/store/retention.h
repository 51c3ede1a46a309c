/* Removes the orphans, and then the whole chunks and reports, oldest first, that retention or the disk cap no longer
 * keeps. */
#pragma once

#include "store/orphans.h"

/* Adds to `*expired` for each chunk that it removes. Never runs beside compaction. */
sw_status sw_expire_chunks(sw_catalog *catalog, sw_orphans *orphans, _Atomic uint64_t *expired, sw_error *error);
