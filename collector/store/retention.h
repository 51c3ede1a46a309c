/* Removes the orphans, whole chunks and reports that are past their retention by the trusted clock. */
#pragma once

#include "store/orphans.h"

/* Adds to `*expired` for each chunk that it removes. Never runs beside compaction. */
sw_status sw_enforce_retention(sw_source *source, sw_orphans *orphans, _Atomic uint64_t *expired, sw_error *error);
