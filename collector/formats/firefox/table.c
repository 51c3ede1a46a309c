#include "formats/firefox/table.h"

#include <inttypes.h>

#define ROW_WIDTH_MAX 64

void sw_firefox_table_open(sw_firefox_table *table, sw_json source, const char *const *names, size_t count)
{
    sw_json schema = sw_json_get(source, "schema");
    *table = (sw_firefox_table){.table = source, .column_count = count, .by_rows = sw_json_is_set(schema)};
    sw_json columns[SW_FIREFOX_COLUMNS_MAX];
    sw_json_pick(table->by_rows ? schema : source, names, columns, count);
    for (size_t i = 0; i < count; i++) {
        if (table->by_rows) {
            table->positions[i] = sw_json_index(columns[i], ROW_WIDTH_MAX, "the longest possible row");
            table->width = SW_MAX(table->width, (size_t)(table->positions[i] + 1));
        } else {
            table->next[i] = sw_json_first(columns[i]);
        }
    }
    if (table->by_rows)
        table->next[0] = sw_json_first(sw_json_require(source, "data"));
}

static bool next_row(sw_firefox_table *table)
{
    table->place = table->next[0];
    if (!table->place.at)
        return false;
    table->next[0] = sw_json_next(table->place);
    sw_json row[ROW_WIDTH_MAX];
    sw_json_unpack(table->place, row, table->width);
    for (size_t i = 0; i < table->column_count; i++)
        table->cells[i] = table->positions[i] < 0 ? (sw_json){0} : row[table->positions[i]];
    return true;
}

static bool next_of_each_column(sw_firefox_table *table)
{
    table->place = (sw_json){0};
    for (size_t i = table->column_count; i-- > 0;) {
        table->cells[i] = table->next[i];
        table->next[i] = sw_json_next(table->next[i]);
        if (table->cells[i].at)
            table->place = table->cells[i];
    }
    if (table->place.at)
        return true;

    int64_t length = sw_json_integer(sw_json_get(table->table, "length"), (int64_t)table->count);
    if (length != (int64_t)table->count)
        sw_json_fail(table->table, SW_ERR_MALFORMED, "its length is %" PRId64 ", but its columns hold %zu rows", length,
                     table->count);
    else if (sw_json_first(sw_json_get(table->table, "data")).at && table->count == 0)
        sw_json_require(table->table, "schema");
    return false;
}

bool sw_firefox_table_next(sw_firefox_table *table)
{
    bool found = table->by_rows ? next_row(table) : next_of_each_column(table);
    table->count += found;
    return found && !sw_json_failed(table->table);
}

bool sw_firefox_table_require(const sw_firefox_table *table, size_t column, const char *name)
{
    if (sw_json_is_set(table->cells[column]))
        return true;
    sw_json_fail(table->place, SW_ERR_MALFORMED, "row %zu has no %s", table->count - 1, name);
    return false;
}
