/* Writes a record's cells as JSON members, under the names that sw_column_describe gives. Blank cells are left out. */
#pragma once

#include "encoding/json/writer.h"
#include "model/recording.h"

typedef enum {
    SW_LISTS_AS_ARRAYS,  /* [{"key", "value", "unit"}], which loses nothing */
    SW_LISTS_AS_OBJECTS, /* {key: value} */
    SW_LISTS_AS_TEXT,    /* "key=value, key=value" */
} sw_list_style;

/* Writes the `columns` (SW_BIT) into the open object. Strings are spelled out, kinds are words and flags are
 * booleans. Other symbols and rows are given by number. */
void sw_row_write(const sw_recording *recording, sw_table_id id, size_t row, uint32_t columns, sw_list_style style,
                  sw_json_writer *json);

void sw_attributes_write(const sw_symbols *symbols, sw_id list, sw_list_style style, const char *name,
                         sw_json_writer *json);

/* "0x...", since few JSON readers keep 64 bits of a number. */
void sw_address_write(uint64_t address, const char *name, sw_json_writer *json);

/* The columns that make sense to a reader who has only the one record: all but its place, name and references. */
uint32_t sw_detail_columns(sw_table_id id);

/* The member that a table's flags are written as. */
const char *sw_flag_name(sw_table_id id);

/* "render_frames": the table's name in JSON and in URLs. */
const char *sw_table_member(sw_table_id id);
