/* Where each symbol is in a dictionary, which is all that a gateway needs to write against it.
 *
 * Every gateway has one for every service, so it keeps fingerprints and no content: a seventh of the memory. They are
 * seeded hashes of 128 bits, of which half choose the slot and half are compared. */
#pragma once

#include "cluster/dictionary.h"

#define SW_ID_NOT_FOUND UINT32_MAX

typedef struct {
    atomic_size_t users;
    sw_dictionary_name name;
    size_t bytes;
    size_t counts[SW_DICTIONARY_KINDS]; /* as sw_symbols_count gives them */
    struct sw_fingerprint_slot *slots[SW_DICTIONARY_KINDS];
} sw_dictionary_index;

/* NULL when memory runs out. It does not borrow from the dictionary. */
sw_dictionary_index *sw_dictionary_index_create(const sw_dictionary *dictionary);

/* Any thread may call these, and with NULL. The first returns its argument. */
sw_dictionary_index *sw_dictionary_index_retain(sw_dictionary_index *index);
void sw_dictionary_index_release(sw_dictionary_index *index);

/* Where a recording's symbols are in a dictionary. */
typedef struct {
    const sw_dictionary_index *dictionary; /* borrowed; or NULL, which has none of them */
    sw_id *found[SW_DICTIONARY_KINDS];
} sw_symbol_match;

/* False when memory runs out; it must be freed either way. */
bool sw_symbol_match_init(sw_symbol_match *match, const sw_symbols *symbols, const sw_dictionary_index *dictionary);
void sw_symbol_match_free(sw_symbol_match *match);

/* The symbol's id in the dictionary, which is 0 for a blank one; or SW_ID_NOT_FOUND. One that is found refers there to
 * what is found for its own references, except that a system name which equals the name is 0. */
static inline sw_id sw_symbol_match_get(const sw_symbol_match *match, sw_symbol_kind kind, size_t id)
{
    return match->dictionary ? match->found[kind][id] : SW_ID_NOT_FOUND;
}
