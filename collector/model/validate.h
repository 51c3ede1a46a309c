/* The checks that let all later code index tables without looking. Stored bytes go through them too. */
#pragma once

#include "base/status.h"
#include "model/tables.h"

/* Checks every reference among the symbols from the ids in `first` on (NULL for all). Fails with SW_ERR_MALFORMED. */
sw_status sw_symbols_validate(const sw_symbols *symbols, const size_t *first, sw_error *error);

/* Checks the limits on the depth of stacks and the length of attribute lists, in symbols that are valid. */
sw_status sw_symbols_check_depth(const sw_symbols *symbols, sw_error *error);

/* SW_ERR_LIMIT past SW_EMPTY_RECORDS_MAX. The second counts the rows that have at most one field. */
sw_status sw_empty_records_check_count(size_t count, sw_error *error);
sw_status sw_tables_check_empty_rows(const sw_table tables[SW_TABLES], sw_error *error);

/* A table with no column takes no memory, so --max-memory cannot bound its rows, though each query steps through them.
 * This does, with SW_ERR_LIMIT. */
sw_status sw_table_check_blank_rows(const sw_table *table, sw_table_id id, sw_error *error);

/* What the cells of one recording may refer to. */
typedef struct {
    size_t symbols[SW_SYMBOL_KINDS]; /* one more than the highest id */
    size_t rows[SW_TABLES];
} sw_bounds;

/* Checks the table's references, codes, times and durations. */
sw_status sw_table_validate(const sw_table *table, sw_table_id id, const sw_bounds *bounds, sw_error *error);
