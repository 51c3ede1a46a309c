/* Reads all the Sentry events that release 0.1.0 stored again (crash/regrouping.h), on a thread of its own. It begins
 * when a scan has met more of them than it may read itself, so a store that has none is never searched for them. */
#pragma once

#include "crash/reprocessing.h"

typedef struct sw_crash_upgrade sw_crash_upgrade;

/* What it is given must outlive it. */
sw_status sw_crash_upgrade_start(sw_source *source, sw_symbol_store *symbols, sw_crash_walks *walks,
                                 sw_crash_upgrade **upgrade, sw_error *error);

/* It may be NULL. What has been read is saved. */
void sw_crash_upgrade_stop(sw_crash_upgrade *upgrade);
