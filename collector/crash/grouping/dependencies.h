/* The symbols that a result depends on: each lookup that naming its code frames makes, and a digest of what they found.
 * Most uploads of symbols are of another service's build, or of one that has not crashed yet, and change none of it. */
#pragma once

#include "symbols/resolver.h"

/* A zeroed one is empty. */
typedef struct {
    sw_key_set lookups;
    size_t settled; /* so many of the first are in the digest */
    sw_identity digest;
    bool is_unknown; /* any change of symbols may change the result */
} sw_symbol_dependencies;

/* Adds the lookups for symbols as they are stored, before naming. */
void sw_symbol_dependencies_add(sw_symbol_dependencies *self, const sw_symbols *stored);

/* Notes what the new lookups find. The result was made with that `version` of the tenant's symbols. */
void sw_symbol_dependencies_settle(sw_symbol_dependencies *self, sw_symbol_store *store, sw_slice tenant,
                                   uint64_t version);

/* Whether the tenant's symbols are at that version, and the result would be the same with them. */
bool sw_symbol_dependencies_hold(const sw_symbol_dependencies *self, sw_symbol_store *store, sw_slice tenant,
                                 uint64_t version);
