/* Symbols written one after another as they are, with no sorting and no compression: quick to write and to read. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/status.h"
#include "model/interner.h"

/* One symbol. The second appends it to its table, without validating it, and is false when memory runs out. */
void sw_symbol_write(const sw_symbols *symbols, sw_symbol_kind kind, size_t id, sw_buffer *out);
bool sw_symbol_read(sw_cursor *in, sw_interner *interner, sw_symbol_kind kind);

/* Appends those of each kind from the ids in `first` on; NULL for all. */
void sw_symbol_list_write(const sw_symbols *symbols, const size_t *first, sw_buffer *out);

/* Appends to the interner's symbols those that it lacks, and validates them. If the list starts past what it has, the
 * gap is filled with placeholders, whose stacks are the code frame `lost_mark`; with 0 for that, a gap is damage. On
 * SW_ERR_CORRUPT the symbols are as they were. */
sw_status sw_symbol_list_read(sw_cursor *in, sw_interner *interner, sw_id lost_mark, sw_error *error);
