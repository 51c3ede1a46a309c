/* A recording's symbols inside a message. Those that a dictionary has are only named, and all keep their ids, so the
 * tables travel as they are. docs/internals/cluster.md gives the bytes. */
#pragma once

#include "base/cursor.h"
#include "cluster/dictionary.h"
#include "model/importer.h"

/* Where a recording's symbols are in a dictionary. */
typedef struct {
    sw_dictionary *dictionary; /* borrowed; or NULL, which has none of them */
    sw_importer found;
} sw_symbol_match;

/* The dictionary is searchable. False when memory runs out; it must be freed either way. */
bool sw_symbol_match_init(sw_symbol_match *match, const sw_symbols *symbols, sw_dictionary *dictionary);
void sw_symbol_match_free(sw_symbol_match *match);

/* The symbol's id in the dictionary, or SW_ID_NOT_FOUND. */
static inline sw_id sw_symbol_match_get(const sw_symbol_match *match, sw_symbol_kind kind, size_t id)
{
    return match->dictionary ? match->found.known[kind][id] : SW_ID_NOT_FOUND;
}

void sw_message_symbols_write(const sw_symbols *symbols, const sw_symbol_match *match, sw_buffer *out);

/* Fills an empty interner, and validates it. Its strings borrow from the dictionary, which may be NULL. */
sw_status sw_message_symbols_read(sw_cursor *in, const sw_dictionary *dictionary, sw_interner *interner,
                                  sw_error *error);
