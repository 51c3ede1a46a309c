/* Rebuilds the catalog from a data directory: chunks' footers and ledgers first, then the journal. */
#pragma once

#include "store/catalog.h"

/* Locks the directory and checks its format, creating both unless `read_only`. Closing `*lock_file` unlocks it. */
sw_status sw_data_directory_claim(const sw_files *files, const char *directory, bool read_only, int *lock_file,
                                  sw_error *error);

/* Fills an empty catalog, and opens its chunk store and, unless `read_only`, its journal. Damage is noted and passed
 * over. `replay` gets the journal's counts. */
sw_status sw_catalog_recover(sw_catalog *catalog, bool read_only, sw_journal_replay *replay, sw_error *error);
