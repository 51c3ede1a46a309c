/* Each tenant's debug files, kept as indexes (symbols/index.h) by kind and debug id. Any thread may call it.
 *
 * Wherever a build id is asked for, a Breakpad debug id does as well, in either case and with or without dashes. */
#pragma once

#include "base/cache.h"
#include "store/source.h"
#include "symbols/index.h"

typedef struct sw_symbol_store sw_symbol_store;
typedef struct sw_named_cache sw_named_cache;

/* The store must outlive it. Loaded indexes that are not in use take at most `cache_bytes_max`, and none that is more
 * than twice as large can be added. NULL when memory runs out. */
sw_symbol_store *sw_symbol_store_create(sw_source *source, size_t cache_bytes_max);
/* Accepts NULL. */
void sw_symbol_store_destroy(sw_symbol_store *symbols);

typedef enum {
    SW_WANTED_SYMBOLS,
    SW_WANTED_SOURCE,
} sw_wanted_kind;

typedef struct {
    sw_wanted_kind kind;
    sw_slice tenant;
    sw_slice build_id;
    sw_slice name; /* the module's path, or the source file's */
} sw_wanted;

/* Hears of what may be missing, and never waits. True if it is being looked for just now. */
typedef bool sw_symbol_finder(void *context, const sw_wanted *wanted);

/* While no other thread uses the store. */
void sw_symbol_store_set_finder(sw_symbol_store *symbols, sw_symbol_finder *finder, void *context);
/* Both accept NULL for `symbols`. The second tells the finder, and gives its answer. */
bool sw_symbol_store_has_finder(const sw_symbol_store *symbols);
bool sw_symbol_store_want(sw_symbol_store *symbols, sw_wanted wanted);

/* These three touch no disk, and accept NULL for `symbols`. The first is always true with a finder, since naming is
 * what finds out what is missing. */
bool sw_symbol_store_has_any(sw_symbol_store *symbols, sw_slice tenant);

/* A number that changes whenever the tenant's symbols do. It is 0 while there are none, and is never used again while
 * the process lives. */
uint64_t sw_symbol_store_version(sw_symbol_store *symbols, sw_slice tenant);

/* The same for the symbols of one build, and a restart does not change it. */
uint64_t sw_symbol_store_build_version(sw_symbol_store *symbols, sw_slice tenant, sw_slice build_id);

typedef struct {
    sw_index_facts facts;
    uint64_t stored_bytes;
    int64_t stored_ns;
} sw_symbol_file;

typedef enum {
    SW_SYMBOLS_STORED,    /* all that is now kept of the build comes from this file */
    SW_SYMBOLS_MERGED,    /* some of it does */
    SW_SYMBOLS_UNCHANGED, /* it told nothing new */
} sw_symbols_result;

typedef struct {
    sw_symbols_result result;
    bool kept_richer_names;
    sw_symbol_file file; /* what is stored now */
} sw_symbols_outcome;

/* Merges the index with any that the build has (sw_index_merge), which changes it, and stores that durably. */
sw_status sw_symbol_store_add(sw_symbol_store *symbols, sw_slice tenant, sw_index *index, sw_symbols_outcome *outcome,
                              sw_error *error);

sw_status sw_symbol_store_remove(sw_symbol_store *symbols, sw_slice tenant, sw_slice build_id, sw_error *error);

/* Appends the tenant's files, newest first. Their names end in their debug ids. */
sw_status sw_symbol_store_list(sw_symbol_store *symbols, sw_slice tenant, sw_blob_list *list, sw_error *error);

/* SW_ERR_CORRUPT if it is damaged, and SW_ERR_NOT_FOUND if it has been removed since it was listed. */
sw_status sw_symbol_store_describe(sw_symbol_store *symbols, sw_slice tenant, const sw_blob_info *listed,
                                   sw_symbol_file *file, sw_error *error);

/* False if the build has no index of native code, or it cannot be read. */
bool sw_symbol_store_facts(sw_symbol_store *symbols, sw_slice tenant, sw_slice build_id, sw_index_facts *facts);

/* Where the indexes are kept, for what is kept beside them. */
sw_blobs *sw_symbol_store_blobs(sw_symbol_store *symbols);

typedef struct sw_loaded_index {
    sw_cached cached;
    sw_index index;
} sw_loaded_index;

/* Gives NULL for a build without symbols. On SW_ERR_CORRUPT, `id` is that of the damaged index. */
sw_status sw_symbol_store_load(sw_symbol_store *symbols, sw_slice tenant, sw_index_kind kind, sw_slice build_id,
                               sw_debug_id *id, sw_loaded_index **loaded, sw_error *error);
/* Accepts NULL for `loaded`. */
void sw_symbol_store_release(sw_symbol_store *symbols, sw_loaded_index *loaded);

/* See symbols/named_cache.h. It shares its room with the loaded indexes. */
sw_named_cache *sw_symbol_store_named_cache(sw_symbol_store *symbols);

size_t sw_symbol_store_cache_bytes(sw_symbol_store *symbols);
/* Drops all that is loaded and not in use. */
void sw_symbol_store_empty_cache(sw_symbol_store *symbols);
