/* A recording's symbols inside a message. Those that a dictionary has are only named, and all keep their ids, so the
 * tables travel as they are. docs/internals/cluster.md gives the bytes. */
#pragma once

#include "base/cursor.h"
#include "cluster/dictionary_index.h"

void sw_message_symbols_write(const sw_symbols *symbols, const sw_symbol_match *match, sw_buffer *out);

/* Fills an empty interner, and validates it. Its strings borrow from the dictionary, which may be NULL. */
sw_status sw_message_symbols_read(sw_cursor *in, const sw_dictionary *dictionary, sw_interner *interner,
                                  sw_error *error);
