/* One chunk in the catalog: its footer, and its decoded parts in the cache. Shared between threads by counting users.
 */
#pragma once

#include <stdatomic.h>

#include "base/cache.h"
#include "store/chunk/call_paths.h"
#include "store/chunk/chunk_store.h"
#include "store/chunk/format.h"
#include "store/chunk/symbol_codec.h"

typedef struct {
    size_t count;
    sw_cached *slots[];
} sw_block_slots;

typedef struct {
    atomic_size_t users;
    atomic_size_t *retired_count; /* NULL until it is retired */
    atomic_bool unmergeable;      /* compaction found it damaged, and leaves it as it is */
    int64_t future_since_ns;      /* monotonic: when retention first found its arrival to be in the future; or 0 */
    int64_t upgrade_after_ns;     /* monotonic: until then compaction leaves it in its earlier version */
    sw_chunk_store *objects;
    sw_cache *cache;
    char *name; /* SW_CHUNK_DIRECTORY "/" key */
    uint64_t size;
    sw_chunk_footer footer;
    sw_buffer footer_bytes;
    sw_cached *cached_directory;
    sw_cached *cached_symbols[2]; /* by scope */
    sw_cached *cached_paths;
    _Atomic(sw_block_slots *) cached_blocks; /* NULL until one is wanted */
    sw_cached *cached_identities;            /* for repeats.c */
} sw_chunk;

/* A chunk is called FOLDER/FIRST-LAST-GENERATION.chunk. */
sw_path sw_chunk_key(const char *folder, const sw_chunk_facts *facts);
/* Sets the first and last number and the generation from a name within a folder. False if it is not a chunk's. */
bool sw_chunk_parse_name(const char *name, sw_chunk_facts *facts);

/* Reads only the footer. The caller is the first user. */
sw_status sw_chunk_open(sw_chunk_store *objects, sw_cache *cache, const char *key, sw_chunk **opened, sw_error *error);
void sw_chunk_release(sw_chunk *chunk);

/* For a user to call. The object is removed when the last one lets go, and until then `*count` is one higher. */
void sw_chunk_retire(sw_chunk *chunk, atomic_size_t *count);

sw_status sw_chunk_read_section(const sw_chunk *chunk, const sw_section_place *place, sw_section *section,
                                sw_error *error);

typedef struct {
    sw_cached cached;
    sw_chunk_directory directory;
} sw_cached_directory;

typedef struct {
    sw_cached cached;
    sw_decoded_symbols decoded;
} sw_cached_symbols;

typedef struct {
    sw_cached cached;
    sw_chunk_paths made;
} sw_cached_paths;

/* The slot for one of its `count` blocks of headers. NULL when memory runs out. */
sw_cached **sw_chunk_block_slot(sw_chunk *chunk, size_t count, size_t index);

/* Give these back with sw_cache_release. */
sw_status sw_chunk_load_directory(sw_chunk *chunk, sw_cached_directory **directory, sw_error *error);
sw_status sw_chunk_load_symbols(sw_chunk *chunk, sw_symbols_scope scope, sw_cached_symbols **symbols, sw_error *error);
sw_status sw_chunk_load_paths(sw_chunk *chunk, sw_cached_paths **paths, sw_error *error);
