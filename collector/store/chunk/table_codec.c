#include "store/chunk/table_codec.h"

static sw_column_plan encode_column(const sw_table *table, sw_table_id id, size_t column, sw_buffer *tokens,
                                    sw_buffer *bits)
{
    size_t near = id == SW_PLAIN_NUMBERS ? 0 : sw_column_describe(id, column)->near;
    return sw_column_encode(table->columns, column, near, table->rows, tokens, bits);
}

static uint32_t columns_of(const sw_table *table)
{
    uint32_t columns = 0;
    for (size_t column = 0; table->rows && column < SW_COLUMNS_MAX; column++)
        columns |= table->columns[column] ? SW_BIT(column) : 0;
    return columns;
}

static void write_shape(const sw_table_shape *shape, sw_buffer *out)
{
    sw_buffer_put_varint(out, shape->rows);
    sw_buffer_put_varint(out, shape->columns);
    for (uint32_t left = shape->columns; left;)
        sw_column_plan_write(&shape->plans[sw_take_bit(&left)], out);
}

void sw_table_encode(const sw_table *table, sw_table_id id, sw_table_streams *streams)
{
    sw_table_shape shape = {.rows = table->rows, .columns = columns_of(table)};
    for (uint32_t left = shape.columns; left;) {
        size_t column = sw_take_bit(&left);
        shape.plans[column] = encode_column(table, id, column, &streams->tokens[column], &streams->bits[column]);
    }
    write_shape(&shape, &streams->shapes);
}

void sw_table_streams_free(sw_table_streams *streams)
{
    sw_buffer_free(&streams->shapes);
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        sw_buffer_free(&streams->tokens[column]);
        sw_buffer_free(&streams->bits[column]);
    }
}

bool sw_table_shape_read(sw_cursor *in, sw_table_shape *shape)
{
    shape->rows = sw_cursor_below(in, (uint64_t)INT32_MAX + 1);
    shape->columns = (uint32_t)sw_cursor_below(in, (uint64_t)UINT32_MAX + 1);
    for (uint32_t left = shape->columns; left;) {
        size_t column = sw_take_bit(&left);
        sw_column_plan *plan = &shape->plans[column];
        *plan = sw_column_plan_read(in, column);
        if (sw_column_needs_other(plan) && !(shape->columns & SW_BIT(plan->other)))
            sw_cursor_fail(in);
    }
    return !in->failed;
}

uint32_t sw_table_shape_needs(const sw_table_shape *shape, uint32_t wanted)
{
    uint32_t needed = shape->columns & wanted;
    for (uint32_t left = needed; left;) {
        const sw_column_plan *plan = &shape->plans[sw_take_bit(&left)];
        if (sw_column_needs_other(plan)) {
            needed |= SW_BIT(plan->other);
            left |= SW_BIT(plan->other);
        }
    }
    return needed;
}

sw_status sw_table_decode(const sw_table_shape *shape, const sw_table_places *places, uint32_t needed,
                          sw_decoded_table *out, sw_error *error)
{
    out->table = (sw_table){0};
    if (!SW_VEC_RESERVE(&out->cells, shape->rows * (size_t)__builtin_popcount(needed) + 1))
        return SW_FAIL_MEMORY(error);
    int64_t *cells = out->cells.items;
    for (; needed; cells += shape->rows) {
        size_t column = sw_take_bit(&needed);
        const sw_column_plan *plan = &shape->plans[column];
        if (!sw_column_decode(plan, places->tokens[column], sw_slice_of(places->bits[column], plan->bit_bytes),
                              out->table.columns[plan->other], shape->rows, cells))
            return SW_FAIL(error, SW_ERR_CORRUPT, "column %zu does not decode", column);
        out->table.columns[column] = cells;
    }
    out->table.rows = out->table.capacity = shape->rows;
    return SW_OK;
}

void sw_table_pack(const sw_table *table, sw_table_id id, sw_buffer *out)
{
    sw_buffer_put_fixed64(out, 0);
    size_t start = out->size;
    sw_table_shape shape = {.rows = table->rows, .columns = columns_of(table)};
    for (uint32_t left = shape.columns; left;) {
        size_t column = sw_take_bit(&left);
        shape.plans[column] = encode_column(table, id, column, out, out);
    }
    uint64_t size = htole64(out->size - start);
    if (!out->failed)
        memcpy(out->data + start - sizeof size, &size, sizeof size);
    write_shape(&shape, out);
}

bool sw_table_skip(sw_cursor *in, sw_table_shape *shape)
{
    sw_cursor_bytes(in, sw_cursor_fixed64(in));
    return sw_table_shape_read(in, shape);
}

sw_status sw_table_locate(sw_cursor *in, sw_table_shape *shape, sw_table_places *places, sw_error *error)
{
    sw_cursor streams = sw_cursor_over(sw_cursor_bytes(in, sw_cursor_fixed64(in)));
    if (!sw_table_shape_read(in, shape))
        return SW_FAIL(error, SW_ERR_CORRUPT, "a table's shape does not decode");
    for (uint32_t left = shape->columns; left;) {
        size_t column = sw_take_bit(&left);
        const sw_column_plan *plan = &shape->plans[column];
        places->tokens[column] = sw_cursor_bytes(&streams, sw_column_has_tokens(plan) ? shape->rows : 0).data;
        places->bits[column] = sw_cursor_bytes(&streams, plan->bit_bytes).data;
    }
    return streams.failed ? SW_FAIL(error, SW_ERR_CORRUPT, "a table's columns are cut short") : SW_OK;
}

sw_status sw_table_unpack(sw_cursor *in, uint32_t wanted, sw_decoded_table *out, sw_error *error)
{
    sw_table_shape shape;
    sw_table_places places;
    SW_TRY(sw_table_locate(in, &shape, &places, error));
    return sw_table_decode(&shape, &places, sw_table_shape_needs(&shape, wanted), out, error);
}

uint32_t sw_table_shape_affected(const sw_table_shape *shape, uint32_t changed)
{
    uint32_t affected = shape->columns & changed;
    for (uint32_t left = shape->columns; left;) {
        size_t column = sw_take_bit(&left);
        if (sw_column_needs_other(&shape->plans[column]) && (changed & SW_BIT(shape->plans[column].other)))
            affected |= SW_BIT(column);
    }
    return affected;
}

void sw_table_recode(sw_table_shape *shape, const sw_table_places *places, uint32_t affected, const sw_table *table,
                     sw_table_id id, sw_table_streams *streams)
{
    for (uint32_t left = shape->columns; left;) {
        size_t column = sw_take_bit(&left);
        sw_column_plan *plan = &shape->plans[column];
        if (affected & SW_BIT(column)) {
            *plan = encode_column(table, id, column, &streams->tokens[column], &streams->bits[column]);
        } else if (sw_column_has_tokens(plan)) {
            sw_buffer_put(&streams->tokens[column], sw_slice_of(places->tokens[column], shape->rows));
            sw_buffer_put(&streams->bits[column], sw_slice_of(places->bits[column], plan->bit_bytes));
        }
    }
    write_shape(shape, &streams->shapes);
}

void sw_decoded_table_free(sw_decoded_table *decoded)
{
    SW_VEC_FREE(&decoded->cells);
    decoded->table = (sw_table){0};
}
