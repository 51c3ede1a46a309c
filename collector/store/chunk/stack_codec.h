/* Encodes a tree of stacks that is in preorder.
 *
 * A code frame nearly always calls what it has called elsewhere in the tree, so a stack is written as a rank among the
 * recent callees of its parent's code frame. Only a call that has not been seen names its code frame. */
#pragma once

#include "model/symbols.h"
#include "store/chunk/section.h"

/* Adds streams from `first` on. `popularity` is by id. */
void sw_stacks_encode(const sw_symbols *symbols, const uint8_t *popularity, size_t first, sw_section_writer *writer);

/* Appends to symbols that have their code frames and no stacks yet, and to the empty `popularity`. */
sw_status sw_stacks_decode(sw_section *section, size_t first, sw_symbols *symbols, sw_buffer *popularity,
                           sw_error *error);
