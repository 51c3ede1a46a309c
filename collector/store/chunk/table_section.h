/* A section that holds one table of many uploads: stream 0 has their shapes, and streams 1 + 2c and 2 + 2c have the
 * tokens and the bits of column c. A section may hold several such tables, each from a `first` stream of its own. */
#pragma once

#include "store/chunk/section.h"
#include "store/chunk/table_codec.h"

/* Adds the streams, and empties them for the next block. */
void sw_table_section_add(sw_section_writer *writer, size_t first, sw_table_streams *streams, sw_effort effort);

/* Steps through the encoded tables of an open section. */
typedef struct {
    sw_section *section;
    size_t first;
    sw_cursor shapes;
    sw_table_shape shape; /* of the current one */
    size_t token_offsets[SW_COLUMNS_MAX];
    size_t bit_offsets[SW_COLUMNS_MAX];
} sw_table_walk;

/* Starts before the first. */
sw_status sw_table_walk_start(sw_table_walk *walk, sw_section *section, size_t first, sw_error *error);
sw_status sw_table_walk_next(sw_table_walk *walk, sw_error *error);

/* Decodes the current one. */
sw_status sw_table_walk_read(sw_table_walk *walk, uint32_t wanted, sw_decoded_table *out, sw_error *error);

/* For a lone table of plain numbers. */
void sw_table_section_add_numbers(sw_section_writer *writer, size_t first, const sw_table *table);
sw_status sw_table_section_read_numbers(sw_section *section, size_t first, size_t column_count, sw_decoded_table *out,
                                        sw_error *error);
