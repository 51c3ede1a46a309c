/* Steps through the rows of a table in either of Firefox's layouts: Gecko's {schema, data}, whose rows may be short,
 * or the processed format's parallel arrays. Columns are asked for by name, and one that is missing reads as absent. */
#pragma once

#include "encoding/json/reader.h"

#define SW_FIREFOX_COLUMNS_MAX 10

typedef struct {
    sw_json cells[SW_FIREFOX_COLUMNS_MAX]; /* of the current row, in the order of the names */
    sw_json place;                         /* for messages about the row */
    size_t count;                          /* of the rows read, the current one included */

    sw_json table;
    size_t column_count;
    bool by_rows;
    sw_json next[SW_FIREFOX_COLUMNS_MAX];
    int64_t positions[SW_FIREFOX_COLUMNS_MAX];
    size_t width;
} sw_firefox_table;

/* An absent table has no rows. */
void sw_firefox_table_open(sw_firefox_table *table, sw_json source, const char *const *names, size_t count);

/* False after the last row, or once the document has failed. */
bool sw_firefox_table_next(sw_firefox_table *table);

/* Whether the cell is set. If not, the document fails. */
bool sw_firefox_table_require(const sw_firefox_table *table, size_t column, const char *name);
