/* Rebuilds the catalog from a data directory: chunks' footers and ledgers first, then the journal. */
#pragma once

#include "store/catalog.h"

/* Fills an empty catalog, and opens its chunk store and, unless `read_only`, its journal. Damage is noted and passed
 * over. Nothing is changed until everything has been read, so a file of a newer version leaves all as it was. `replay`
 * gets the journal's counts. */
sw_status sw_catalog_recover(sw_catalog *catalog, bool read_only, sw_journal_replay *replay, sw_error *error);
