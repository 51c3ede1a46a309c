#include "formats/export/row_writer.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *member;
    const char *flag;
    const char *kinds[SW_POINT_IS_SESSION + 1];
} words[SW_TABLES] = {
    [SW_TABLE_TRACKS] = {.member = "tracks", .flag = "main", .kinds = {"thread", "process", "lane"}},
    [SW_TABLE_SAMPLES] = {.member = "samples"},
    [SW_TABLE_SPANS] = {.member = "spans", .flag = "cut"},
    [SW_TABLE_RENDER_FRAMES] = {.member = "render_frames", .flag = "unchanged"},
    [SW_TABLE_PAUSES] = {.member = "pauses"},
    [SW_TABLE_WAITS] = {.member = "waits"},
    [SW_TABLE_HOLDER_STATES] = {.member = "holder_states", .kinds = {"scheduler_state", "kernel_function"}},
    [SW_TABLE_WAIT_EDGES] = {.member = "wait_edges"},
    [SW_TABLE_POINTS] = {.member = "points", .kinds = {"mark", "counter", "gauge", "input", "note", "session"}},
    [SW_TABLE_CRASHES] = {.member = "crashes", .flag = "handled"},
    [SW_TABLE_CRASH_THREADS] = {.member = "crash_threads"},
    [SW_TABLE_CRASH_MODULES] = {.member = "crash_modules"},
    [SW_TABLE_BLIND_SPOTS] = {.member = "blind_spots"},
    [SW_TABLE_SOURCES] = {.member = "sources"},
};

const char *sw_table_member(sw_table_id id)
{
    return words[id].member;
}

const char *sw_flag_name(sw_table_id id)
{
    return words[id].flag;
}

void sw_address_write(uint64_t address, const char *name, sw_json_writer *json)
{
    char text[24];
    (void)snprintf(text, sizeof text, "0x%" PRIx64, address);
    sw_json_put_text(json, name, text);
}

static void write_value(const sw_symbols *symbols, const sw_attribute *attribute, const char *name,
                        sw_json_writer *json)
{
    if (attribute->kind == SW_ATTRIBUTE_TEXT)
        sw_json_put_string(json, name, sw_symbols_string(symbols, attribute->value));
    else if (attribute->kind == SW_ATTRIBUTE_REAL)
        sw_json_put_real(json, name, sw_cell_to_real(attribute->value));
    else if (attribute->kind == SW_ATTRIBUTE_FLAG)
        sw_json_put_bool(json, name, attribute->value != 0);
    else
        sw_json_put_integer(json, name, attribute->value);
}

static void write_as_text(const sw_symbols *symbols, const sw_attribute *const *links, size_t count, const char *name,
                          sw_json_writer *json)
{
    sw_buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        sw_buffer_put(&text, sw_text(i ? ", " : ""));
        sw_buffer_put(&text, sw_symbols_string(symbols, links[i]->key));
        sw_buffer_put_byte(&text, '=');
        sw_buffer_put(&text, sw_attribute_text(symbols, links[i], digits));
    }
    json->out->failed |= text.failed;
    sw_json_put_string(json, name, sw_buffer_slice(&text));
    sw_buffer_free(&text);
}

void sw_attributes_write(const sw_symbols *symbols, sw_id list, sw_list_style style, const char *name,
                         sw_json_writer *json)
{
    const sw_attribute *links[SW_ATTRIBUTES_MAX];
    size_t first = SW_ATTRIBUTES_MAX;
    for (; list && first > 0; list = links[first]->previous)
        links[--first] = &symbols->attributes.items[list];

    if (style == SW_LISTS_AS_TEXT) {
        write_as_text(symbols, links + first, SW_ATTRIBUTES_MAX - first, name, json);
    } else if (style == SW_LISTS_AS_OBJECTS) {
        sw_json_open_object(json, name);
        for (size_t i = first; i < SW_ATTRIBUTES_MAX; i++) {
            sw_json_put_name(json, sw_symbols_string(symbols, links[i]->key));
            write_value(symbols, links[i], NULL, json);
        }
        sw_json_close_object(json);
    } else {
        sw_json_open_array(json, name);
        for (size_t i = first; i < SW_ATTRIBUTES_MAX; i++) {
            sw_json_open_object(json, NULL);
            sw_json_put_string(json, "key", sw_symbols_string(symbols, links[i]->key));
            write_value(symbols, links[i], "value", json);
            if (links[i]->unit)
                sw_json_put_string(json, "unit", sw_symbols_string(symbols, links[i]->unit));
            sw_json_close_object(json);
        }
        sw_json_close_array(json);
    }
}

static bool is_address(sw_table_id id, size_t column)
{
    return (id == SW_TABLE_CRASHES && column == SW_CRASH_ADDRESS) ||
           (id == SW_TABLE_CRASH_MODULES && (column == SW_CRASH_MODULE_ADDRESS || column == SW_CRASH_MODULE_SIZE));
}

/* A sender's own ids use all 64 bits. */
static bool is_sender_id(sw_table_id id, size_t column)
{
    return (id == SW_TABLE_SAMPLES && column == SW_SAMPLE_SPAN_ID) ||
           (id == SW_TABLE_SPANS && (column == SW_SPAN_ID || column == SW_SPAN_PARENT_ID)) ||
           (id == SW_TABLE_RENDER_FRAMES && column == SW_RENDER_FRAME_ID) ||
           (id == SW_TABLE_WAITS && column == SW_WAIT_ID) || (id == SW_TABLE_CRASHES && column == SW_CRASH_ID);
}

static void write_cell(const sw_symbols *symbols, sw_table_id id, size_t column, int64_t cell, sw_list_style style,
                       sw_json_writer *json)
{
    const sw_column_info *info = sw_column_describe(id, column);
    if (info->kind == SW_COLUMN_CODE && strcmp(info->name, "kind") == 0)
        sw_json_put_text(json, info->name, words[id].kinds[cell]);
    else if (cell == sw_column_blank(info))
        return;
    else if (info->kind == SW_COLUMN_CODE)
        sw_json_put_bool(json, words[id].flag, true);
    else if (info->kind == SW_COLUMN_REAL)
        sw_json_put_real(json, info->name, sw_cell_to_real(cell));
    else if (info->kind == SW_COLUMN_SYMBOL && info->target == SW_SYMBOL_STRING)
        sw_json_put_string(json, info->name, sw_symbols_string(symbols, cell));
    else if (info->kind == SW_COLUMN_SYMBOL && info->target == SW_SYMBOL_ATTRIBUTE)
        sw_attributes_write(symbols, (sw_id)cell, style, info->name, json);
    else if (is_address(id, column))
        sw_address_write((uint64_t)cell, info->name, json);
    else if (is_sender_id(id, column))
        sw_json_put_integer(json, info->name, (uint64_t)cell);
    else
        sw_json_put_integer(json, info->name, cell);
}

static void write_sample_values(const sw_recording *recording, size_t row, sw_json_writer *json)
{
    sw_json_open_object(json, "values");
    for (size_t type = 0; type < recording->layout.type_count; type++) {
        int64_t value = sw_table_number(&recording->tables[SW_TABLE_SAMPLES], SW_SAMPLE_VALUES + type, row);
        if (value != SW_ABSENT) {
            sw_json_put_name(json, recording->layout.types[type].name);
            sw_json_put_integer(json, NULL, value);
        }
    }
    sw_json_close_object(json);
}

void sw_row_write(const sw_recording *recording, sw_table_id id, size_t row, uint32_t columns, sw_list_style style,
                  sw_json_writer *json)
{
    const sw_table *table = &recording->tables[id];
    size_t end = id == SW_TABLE_SAMPLES ? SW_SAMPLE_VALUES : SW_COLUMNS_MAX;
    for (size_t column = 0; column < end; column++) {
        const sw_column_info *info = sw_column_describe(id, column);
        if ((columns & SW_BIT(column)) && info->kind != SW_COLUMN_UNUSED)
            write_cell(&recording->interner.symbols, id, column,
                       table->columns[column] ? table->columns[column][row] : sw_column_blank(info), style, json);
    }
    if (id == SW_TABLE_SAMPLES)
        write_sample_values(recording, row, json);
}

uint32_t sw_detail_columns(sw_table_id id)
{
    uint32_t columns = 0;
    for (size_t column = SW_ATTRIBUTES; column < SW_COLUMNS_MAX; column++) {
        const sw_column_info *info = sw_column_describe(id, column);
        bool is_reference =
            info->kind == SW_COLUMN_ROW ||
            (info->kind == SW_COLUMN_SYMBOL && info->target != SW_SYMBOL_STRING && info->target != SW_SYMBOL_ATTRIBUTE);
        if (column != SW_NAME && info->kind != SW_COLUMN_UNUSED && !is_reference)
            columns |= SW_BIT(column);
    }
    return columns;
}
