/* Puts a chunk's symbols in the order that compresses best, which the symbol codec relies on:
 *
 * - code frames by module and offset, a physical one before those inlined at its address;
 * - functions in order of first use by those code frames;
 * - stacks in preorder, with a stack's callees in order of their code frames;
 * - the strings of modules, code frames and functions first, in order of first use, and then all others.
 *
 * Rows do not hold ids. They hold handles, which number the symbols that rows use from the most used down, so that the
 * common ones are small and close together. A symbol's popularity is the bit length of its number of uses. */
#pragma once

#include "model/symbols.h"

typedef SW_VEC(uint64_t) sw_use_counts; /* by id */

typedef struct {
    sw_symbols symbols; /* its strings are borrowed */
    size_t code_string_count;
    sw_id *new_ids[SW_SYMBOL_KINDS];      /* by old id */
    uint8_t *popularity[SW_SYMBOL_KINDS]; /* by new id */
} sw_ordered_symbols;

/* `uses` has a count for every id of every kind. False when memory runs out; `ordered` must be freed either way. */
bool sw_symbols_order(const sw_symbols *symbols, const sw_use_counts *uses, sw_ordered_symbols *ordered);
void sw_ordered_symbols_free(sw_ordered_symbols *ordered);

/* By handle, the id that it stands for. Handle 0 is id 0. */
typedef SW_VEC(sw_id) sw_handles;

/* False when memory runs out. */
bool sw_handles_assign(const uint8_t *popularity, size_t count, sw_handles *handles);
