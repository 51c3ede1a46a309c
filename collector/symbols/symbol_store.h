/* Each tenant's debug files, kept as indexes (symbols/index.h) by debug id. Any thread may call it.
 *
 * Wherever a build id is asked for, a Breakpad debug id does as well, in either case and with or without dashes. */
#pragma once

#include "store/store.h"

typedef struct sw_symbol_store sw_symbol_store;

/* The store must outlive it. Loaded indexes that are not in use take at most `cache_bytes_max`. NULL when memory runs
 * out. */
sw_symbol_store *sw_symbol_store_create(sw_store *store, size_t cache_bytes_max);
/* Accepts NULL. */
void sw_symbol_store_destroy(sw_symbol_store *symbols);

/* A number that changes whenever the tenant's symbols do, by upload, deletion or expiry. It is 0 while there are none,
 * and a restart does not change it. `symbols` may be NULL. */
uint64_t sw_symbol_store_version(sw_symbol_store *symbols, sw_slice tenant);

/* The same, for the symbols of one build. */
uint64_t sw_symbol_store_build_version(sw_symbol_store *symbols, sw_slice tenant, sw_slice build_id);
