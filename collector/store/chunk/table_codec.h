/* Encodes the rows of one table: a shape (the row count, which columns there are, and each one's plan), and two
 * streams for each column. A chunk's block keeps each stream apart; the "packed" form puts them one after another. */
#pragma once

#include "base/status.h"
#include "model/tables.h"
#include "store/chunk/column.h"

/* In place of a table's id, for rows of numbers that are not records. */
#define SW_PLAIN_NUMBERS SW_TABLES

typedef struct {
    size_t rows;
    uint32_t columns; /* SW_BIT of each that is stored */
    sw_column_plan plans[SW_COLUMNS_MAX];
} sw_table_shape;

typedef struct {
    sw_buffer shapes;
    sw_buffer tokens[SW_COLUMNS_MAX];
    sw_buffer bits[SW_COLUMNS_MAX];
} sw_table_streams;

/* Where one table's share of each column's streams lies. */
typedef struct {
    const uint8_t *tokens[SW_COLUMNS_MAX];
    const uint8_t *bits[SW_COLUMNS_MAX];
} sw_table_places;

/* Decoded rows, and the memory that is used again for the next ones. A zeroed one is empty. */
typedef struct {
    sw_table table;
    SW_VEC(int64_t) cells;
} sw_decoded_table;

/* Takes the lowest member out of a set that is not empty. */
static inline size_t sw_take_bit(uint32_t *set)
{
    size_t lowest = (size_t)__builtin_ctz(*set);
    *set &= *set - 1;
    return lowest;
}

void sw_table_encode(const sw_table *table, sw_table_id id, sw_table_streams *streams);
void sw_table_streams_free(sw_table_streams *streams);

/* False if it is damaged. */
bool sw_table_shape_read(sw_cursor *in, sw_table_shape *shape);

/* The stored ones among `wanted`, and the columns that they are predicted from. */
uint32_t sw_table_shape_needs(const sw_table_shape *shape, uint32_t wanted);

/* Decodes the `needed` columns. Fails with SW_ERR_CORRUPT or SW_ERR_MEMORY. */
sw_status sw_table_decode(const sw_table_shape *shape, const sw_table_places *places, uint32_t needed,
                          sw_decoded_table *out, sw_error *error);

/* Appends the packed form: the streams with their size in front as 8 bytes, then the shape. */
void sw_table_pack(const sw_table *table, sw_table_id id, sw_buffer *out);

/* Reads the `wanted` columns of a packed table, and moves past it. */
sw_status sw_table_unpack(sw_cursor *in, uint32_t wanted, sw_decoded_table *out, sw_error *error);

/* Moves past a packed table. */
bool sw_table_skip(sw_cursor *in, sw_table_shape *shape);

void sw_decoded_table_free(sw_decoded_table *decoded);

/* Like sw_table_unpack, but only finds the columns. */
sw_status sw_table_locate(sw_cursor *in, sw_table_shape *shape, sw_table_places *places, sw_error *error);

/* The columns that must be encoded again when the cells of the `changed` ones change. */
uint32_t sw_table_shape_affected(const sw_table_shape *shape, uint32_t changed);

/* Like sw_table_encode, for a located table of which only the `affected` columns are taken from `table`. The others are
 * copied as they are encoded. `shape` becomes the new one. */
void sw_table_recode(sw_table_shape *shape, const sw_table_places *places, uint32_t affected, const sw_table *table,
                     sw_table_id id, sw_table_streams *streams);
