/* Names addresses with one tenant's symbols. A resolver belongs to one thread. It keeps the indexes that it has used
 * loaded, and unchanged, until it is freed. */
#pragma once

#include "base/key_set.h"
#include "symbols/symbol_store.h"

/* One function at an address. The text is valid UTF-8, and lives as long as the resolver. */
typedef struct {
    sw_slice function;
    sw_slice file; /* empty if unknown */
    uint32_t line; /* 0 if unknown */
} sw_source_place;

/* The function that holds an address, and then each call that is inlined there: outermost first. */
typedef SW_VEC(sw_source_place) sw_source_places;

/* Start with `symbols`, which may be NULL, and `tenant`. Everything else is zeroed. */
typedef struct {
    sw_symbol_store *symbols;
    sw_slice tenant;

    sw_key_set build_ids;
    SW_VEC(sw_loaded_index *) loaded; /* beside `build_ids`; NULL for a build without symbols */
    size_t loaded_bytes;
    sw_key_set unreadable; /* the names of stored indexes that are damaged, and count as absent */
} sw_resolver;

/* The build's index, or NULL if it has none. Fails only when memory runs out. */
sw_status sw_resolver_index(sw_resolver *resolver, sw_slice build_id, const sw_index **index, sw_error *error);

/* Replaces `places` with what is at a code frame's offset; with nothing if that is not known. `flags` are the code
 * frame's. Every code frame but the innermost `is_caller`. Fails only when memory runs out. */
sw_status sw_resolver_name(sw_resolver *resolver, sw_slice build_id, uint64_t offset, uint32_t flags, bool is_caller,
                           sw_source_places *places, sw_error *error);

/* The same, with the build's index in hand. False when memory runs out. */
bool sw_index_name(const sw_index *index, uint64_t offset, uint32_t flags, bool is_caller, sw_source_places *places);

/* It can be used again afterwards. */
void sw_resolver_free(sw_resolver *resolver);
