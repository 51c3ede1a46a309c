/* Reads one chunk for one thread, as segment.h describes, and validates all that it hands out. */
#pragma once

#include "store/chunk/chunk.h"
#include "store/chunk/table_codec.h"

typedef struct sw_chunk_reader sw_chunk_reader;

/* The chunk must outlive it. NULL when memory runs out. */
sw_chunk_reader *sw_chunk_reader_create(sw_chunk *chunk);
void sw_chunk_reader_destroy(sw_chunk_reader *reader);

sw_status sw_chunk_reader_directory(sw_chunk_reader *reader, const sw_directory **directory, sw_error *error);
sw_status sw_chunk_reader_symbols(sw_chunk_reader *reader, sw_symbols_scope scope, const sw_symbols **symbols,
                                  sw_error *error);
sw_status sw_chunk_reader_use_paths(sw_chunk_reader *reader, const sw_call_paths **paths, sw_error *error);
void sw_chunk_reader_omit_details(sw_chunk_reader *reader);
sw_status sw_chunk_reader_open_block(sw_chunk_reader *reader, size_t index, sw_block *block, sw_error *error);
sw_status sw_chunk_reader_open_kept_block(sw_chunk_reader *reader, size_t index, sw_block *block, size_t *bytes,
                                          sw_error *error);
/* `block` is the open one. */
sw_status sw_chunk_reader_add_totals(sw_chunk_reader *reader, size_t type, sw_block *block, sw_error *error);

/* The upload at `position` of the open block must have the table. */
sw_status sw_chunk_reader_read(sw_chunk_reader *reader, size_t position, sw_table_id table, uint32_t columns,
                               sw_decoded_table *out, sw_error *error);
sw_status sw_chunk_reader_read_rollup(sw_chunk_reader *reader, size_t rollup, size_t part, sw_rollup_half half,
                                      uint32_t columns, sw_decoded_table *out, sw_error *error);
