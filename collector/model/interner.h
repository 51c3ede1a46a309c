/* Symbol tables in which each entry is kept once. Equal hashes are confirmed by comparing content.
 *
 * Failure is sticky: when memory runs out a call returns 0 and sets `failed`, and the tables stay valid. Entries that
 * were pushed straight onto `symbols` may be referred to, but are not found again. */
#pragma once

#include "base/arena.h"
#include "base/hash_index.h"
#include "model/symbols.h"

typedef struct {
    sw_symbols symbols;
    sw_arena text;
    sw_hash_index indexes[SW_SYMBOL_KINDS];
    SW_VEC(uint32_t) path_hashes; /* for each stack, a hash of all its code frames */
    bool failed;
} sw_interner;

/* Zeroes it first. False when memory runs out; it must still be freed. */
bool sw_interner_init(sw_interner *interner);
void sw_interner_free(sw_interner *interner);

/* Forgets every symbol, and keeps the tables' memory for the next ones. */
void sw_interner_clear(sw_interner *interner);

/* Frees what only interning needs. The symbols stay. */
void sw_interner_drop_indexes(sw_interner *interner);

size_t sw_interner_bytes(const sw_interner *interner);

/* Copies the text, which must already be valid UTF-8. */
sw_id sw_intern_string(sw_interner *interner, sw_slice text);
/* `hash` is sw_hash_bytes of the text. */
sw_id sw_intern_hashed_string(sw_interner *interner, sw_slice text, uint32_t hash);
/* A zeroed module or function is 0. A code frame is never 0. */
sw_id sw_intern_module(sw_interner *interner, sw_module module);
sw_id sw_intern_function(sw_interner *interner, sw_function function);
sw_id sw_intern_code_frame(sw_interner *interner, sw_code_frame code_frame);
sw_id sw_intern_attribute(sw_interner *interner, sw_attribute attribute);
sw_id sw_intern_stack(sw_interner *interner, sw_id parent, sw_id code_frame);

/* The stack made by calling `code_frames`, outermost first, from `parent`. */
sw_id sw_intern_path(sw_interner *interner, sw_id parent, const sw_id *code_frames, size_t count);
