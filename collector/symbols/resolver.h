/* Names addresses with one tenant's symbols. A resolver belongs to one thread. It keeps the indexes that it has used
 * loaded, and unchanged, until it is freed. */
#pragma once

#include "base/key_set.h"
#include "symbols/proguard/lookup.h"
#include "symbols/symbol_store.h"

/* Start with `symbols`, which may be NULL, and `tenant`. Everything else is zeroed. */
typedef struct {
    sw_symbol_store *symbols;
    sw_slice tenant;

    sw_key_set build_ids;             /* each with its kind in front */
    SW_VEC(sw_loaded_index *) loaded; /* beside `build_ids`; NULL for a build without symbols */
    size_t loaded_bytes;
    sw_retracer retracer;
    sw_key_set unreadable; /* the names of stored indexes that are damaged, and count as absent */
} sw_resolver;

/* The build's index, or NULL if it has none. Fails only when memory runs out. */
sw_status sw_resolver_load(sw_resolver *resolver, sw_index_kind kind, sw_slice build_id, const sw_index **index,
                           sw_error *error);

/* The same for native code. */
static inline sw_status sw_resolver_index(sw_resolver *resolver, sw_slice build_id, const sw_index **index,
                                          sw_error *error)
{
    return sw_resolver_load(resolver, SW_INDEX_NATIVE, build_id, index, error);
}

/* Replaces `places` with what is at a code frame's offset; with nothing if that is not known. `flags` are the code
 * frame's. Every code frame but the innermost `is_caller`. The text lives as long as the resolver. Fails only when
 * memory runs out. */
sw_status sw_resolver_name(sw_resolver *resolver, sw_slice build_id, uint64_t offset, uint32_t flags, bool is_caller,
                           sw_source_places *places, sw_error *error);

/* The same, with the build's index in hand. False when memory runs out. */
bool sw_index_name(const sw_index *index, uint64_t offset, uint32_t flags, bool is_caller, sw_source_places *places);

/* Replaces `text` with that of a named code frame's file, from its source map or from a symbol server; with nothing if
 * there is none. `is_pending` says that a server is being asked for it. */
sw_status sw_resolver_source(sw_resolver *resolver, sw_slice build_id, sw_slice file, sw_buffer *text, bool *is_pending,
                             sw_error *error);

/* It can be used again afterwards. */
void sw_resolver_free(sw_resolver *resolver);
