#include "store/chunk/table_section.h"

static void add_stream(sw_section_writer *writer, size_t stream, sw_buffer *content, sw_effort effort)
{
    sw_section_add(writer, stream, content, effort);
    sw_buffer_clear(content);
}

void sw_table_section_add(sw_section_writer *writer, size_t first, sw_table_streams *streams, sw_effort effort)
{
    add_stream(writer, first, &streams->shapes, effort);
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        add_stream(writer, first + 1 + 2 * column, &streams->tokens[column], effort);
        add_stream(writer, first + 2 + 2 * column, &streams->bits[column], SW_EFFORT_QUICK);
    }
}

sw_status sw_table_walk_start(sw_table_walk *walk, sw_section *section, size_t first, sw_error *error)
{
    sw_slice shapes;
    SW_TRY(sw_section_stream(section, first, &shapes, error));
    *walk = (sw_table_walk){.section = section, .first = first, .shapes = sw_cursor_over(shapes)};
    return SW_OK;
}

sw_status sw_table_walk_next(sw_table_walk *walk, sw_error *error)
{
    for (uint32_t left = walk->shape.columns; left;) {
        size_t column = sw_take_bit(&left);
        const sw_column_plan *plan = &walk->shape.plans[column];
        walk->token_offsets[column] += sw_column_has_tokens(plan) ? walk->shape.rows : 0;
        walk->bit_offsets[column] += plan->bit_bytes;
    }
    if (!sw_table_shape_read(&walk->shapes, &walk->shape))
        return SW_FAIL(error, SW_ERR_CORRUPT, "a table's shape does not decode");
    return SW_OK;
}

static sw_status locate(sw_table_walk *walk, size_t stream, size_t offset, size_t size, const uint8_t **place,
                        sw_error *error)
{
    sw_slice content = {0};
    *place = NULL;
    if (size == 0)
        return SW_OK;
    if (walk->first + stream < SW_SECTION_STREAMS_MAX)
        SW_TRY(sw_section_stream(walk->section, walk->first + stream, &content, error));
    if (offset > content.size || size > content.size - offset)
        return SW_FAIL(error, SW_ERR_CORRUPT, "a table's columns are cut short");
    *place = content.data + offset;
    return SW_OK;
}

sw_status sw_table_walk_read(sw_table_walk *walk, uint32_t wanted, sw_decoded_table *out, sw_error *error)
{
    sw_table_places places;
    uint32_t needed = sw_table_shape_needs(&walk->shape, wanted);
    for (uint32_t left = needed; left;) {
        size_t column = sw_take_bit(&left);
        const sw_column_plan *plan = &walk->shape.plans[column];
        size_t tokens = sw_column_has_tokens(plan) ? walk->shape.rows : 0;
        SW_TRY(locate(walk, 1 + 2 * column, walk->token_offsets[column], tokens, &places.tokens[column], error));
        SW_TRY(locate(walk, 2 + 2 * column, walk->bit_offsets[column], plan->bit_bytes, &places.bits[column], error));
    }
    return sw_table_decode(&walk->shape, &places, needed, out, error);
}

void sw_table_section_add_numbers(sw_section_writer *writer, size_t first, const sw_table *table)
{
    sw_table_streams streams = {0};
    sw_table_encode(table, SW_PLAIN_NUMBERS, &streams);
    sw_table_section_add(writer, first, &streams, SW_EFFORT_THOROUGH);
    sw_table_streams_free(&streams);
}

sw_status sw_table_section_read_numbers(sw_section *section, size_t first, size_t column_count, sw_decoded_table *out,
                                        sw_error *error)
{
    sw_table_walk walk;
    SW_TRY(sw_table_walk_start(&walk, section, first, error));
    SW_TRY(sw_table_walk_next(&walk, error));
    if (walk.shape.rows && walk.shape.columns != SW_BIT(column_count) - 1)
        return SW_FAIL(error, SW_ERR_CORRUPT, "a table lacks columns");
    return sw_table_walk_read(&walk, SW_ALL_BITS, out, error);
}
