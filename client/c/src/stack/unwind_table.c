#include "stack/unwind_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "stack/call_frame.h"

/* The one form of search table that linkers write: signed 32-bit offsets from the header. */
#define SEARCH_TABLE_ENCODING 0x3b

#define RECENT_RULE_COUNT 64

typedef struct {
    sw_dwarf_reader segment;
    uintptr_t origin;
    sw_bytes rows;
    sw_intern_table rules;
    struct {
        sw_unwind_rule rule;
        uint32_t number;
    } recent[RECENT_RULE_COUNT];
} table_builder;

static sw_dwarf_reader reader_at(const sw_dwarf_reader *segment, uint64_t address)
{
    sw_dwarf_reader reader = *segment;
    sw_dwarf_take(&reader, address - (uintptr_t)segment->at);
    return reader;
}

/* The contents of the length-prefixed entry at `address`. */
static sw_dwarf_reader entry_at(const sw_dwarf_reader *segment, uint64_t address)
{
    sw_dwarf_reader reader = reader_at(segment, address);
    return sw_dwarf_take(&reader, sw_dwarf_fixed(&reader, 4));
}

/* Each letter announces a field of `data`. */
static bool read_augmentation(sw_dwarf_reader letters, sw_dwarf_reader data, sw_call_frame_common *common)
{
    while (sw_dwarf_has_more(&letters)) {
        switch (sw_dwarf_byte(&letters)) {
        case 'R':
            common->address_encoding = sw_dwarf_byte(&data);
            break;
        case 'P':
            sw_dwarf_number(&data, sw_dwarf_byte(&data));
            break;
        case 'L':
            sw_dwarf_byte(&data);
            break;
        case 'S':
            common->is_signal_return = true;
            break;
        case 'B': /* on arm64, return addresses are signed with the second key */
        case 'G': /* and the frame's memory is tagged */
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool read_common(sw_dwarf_reader entry, sw_call_frame_common *common)
{
    *common = (sw_call_frame_common){0};
    if (sw_dwarf_fixed(&entry, 4) != 0)
        return false;
    uint8_t version = sw_dwarf_byte(&entry);
    sw_dwarf_reader letters = sw_dwarf_take(&entry, strnlen((const char *)entry.at, (size_t)(entry.end - entry.at)));
    sw_dwarf_byte(&entry);
    common->code_alignment = sw_dwarf_unsigned(&entry);
    common->data_alignment = sw_dwarf_signed(&entry);
    common->return_register = version == 1 ? sw_dwarf_byte(&entry) : sw_dwarf_unsigned(&entry);
    common->has_augmentation = sw_dwarf_has_more(&letters);
    if (common->has_augmentation &&
        (sw_dwarf_byte(&letters) != 'z' ||
         !read_augmentation(letters, sw_dwarf_take(&entry, sw_dwarf_unsigned(&entry)), common)))
        return false;
    common->instructions = entry;
    return !entry.failed && (version == 1 || version == 3);
}

/* Every program builds the C library's table as it starts, and a few dozen rules make up most of its rows. */
static uint32_t number_of(table_builder *builder, sw_unwind_rule rule)
{
    size_t at = ((uint32_t)rule.offset / 8 + (uint32_t)rule.fp_offset) % RECENT_RULE_COUNT;
    if (!builder->recent[at].number || memcmp(&builder->recent[at].rule, &rule, sizeof rule) != 0) {
        builder->recent[at].rule = rule;
        builder->recent[at].number = sw_intern(&builder->rules, &rule, sizeof rule);
    }
    return builder->recent[at].number;
}

/* Rows stay sorted whatever the input says: one that would go backwards is left out. */
static void add_row(table_builder *builder, uint64_t address, sw_unwind_rule rule)
{
    uint64_t start = address - builder->origin;
    uint32_t number = number_of(builder, rule);
    if (start > UINT32_MAX || !number)
        return;
    sw_unwind_row row = {(uint32_t)start, number - 1};
    size_t count = builder->rows.size / sizeof row;
    sw_unwind_row *last = count ? (sw_unwind_row *)builder->rows.data + count - 1 : NULL;
    if (last && last->start == row.start)
        *last = row;
    else if (!last || (last->start < row.start && last->rule != row.rule))
        sw_bytes_append(&builder->rows, &row, sizeof row);
}

/* Reads the reference with which a function's entry begins. False for an entry of another kind. */
static bool follow_to_common(const table_builder *builder, sw_dwarf_reader *entry, sw_call_frame_common *common)
{
    uint64_t address = (uintptr_t)entry->at;
    uint64_t distance = sw_dwarf_fixed(entry, 4);
    return distance && read_common(entry_at(&builder->segment, address - distance), common);
}

static void add_function(table_builder *builder, sw_dwarf_reader entry)
{
    sw_call_frame_common common;
    if (!follow_to_common(builder, &entry, &common))
        return;
    uint64_t start = sw_dwarf_address(&entry, common.address_encoding);
    uint64_t end = start + sw_dwarf_number(&entry, common.address_encoding);
    if (common.has_augmentation)
        sw_dwarf_take(&entry, sw_dwarf_unsigned(&entry));
    if (entry.failed || end <= start)
        return;

    sw_call_frame_machine machine;
    sw_call_frame_begin(&machine, &common, entry, start);
    uint64_t address;
    sw_unwind_rule rule;
    while (sw_call_frame_next(&machine, &address, &rule) && address < end)
        add_row(builder, address, rule);
    add_row(builder, end, (sw_unwind_rule){.cfa = SW_CFA_NO_RULE});
}

static sw_unwind_table finish_table(table_builder *builder)
{
    sw_unwind_table table = {.origin = builder->origin};
    if (!builder->rows.failed && !builder->rules.failed) {
        table.row_count = builder->rows.size / sizeof *table.rows;
        table.rule_count = builder->rules.count;
        table.rows = sw_bytes_take(&builder->rows);
        table.rules = sw_bytes_take(&builder->rules.keys);
    }
    sw_bytes_free(&builder->rows);
    sw_intern_free(&builder->rules);
    return table;
}

sw_unwind_table sw_unwind_table_build(const uint8_t *header, const uint8_t *segment, size_t segment_size,
                                      uintptr_t origin)
{
    table_builder builder = {.segment = {segment, segment + segment_size, false}, .origin = origin};
    sw_dwarf_reader index = reader_at(&builder.segment, (uintptr_t)header);
    uint8_t version = sw_dwarf_byte(&index);
    uint8_t pointer_encoding = sw_dwarf_byte(&index);
    uint8_t count_encoding = sw_dwarf_byte(&index);
    if (version != 1 || sw_dwarf_byte(&index) != SEARCH_TABLE_ENCODING)
        return finish_table(&builder);
    sw_dwarf_number(&index, pointer_encoding);

    /* The index lists each function's address and entry, in order of address. */
    for (uint64_t left = sw_dwarf_number(&index, count_encoding); left && sw_dwarf_has_more(&index); left--) {
        sw_dwarf_number(&index, SEARCH_TABLE_ENCODING);
        uint64_t entry_address = (uintptr_t)header + sw_dwarf_number(&index, SEARCH_TABLE_ENCODING);
        add_function(&builder, entry_at(&builder.segment, entry_address));
    }
    return finish_table(&builder);
}

typedef struct {
    uint64_t start;
    sw_dwarf_reader entry;
} listed_function;

static int compare_functions(const void *left_pointer, const void *right_pointer)
{
    const listed_function *left = left_pointer;
    const listed_function *right = right_pointer;
    return (left->start > right->start) - (left->start < right->start);
}

sw_unwind_table sw_unwind_table_build_unindexed(const uint8_t *section, size_t size, uintptr_t origin)
{
    table_builder builder = {.segment = {section, section + size, false}, .origin = origin};
    sw_bytes listed = {0};
    for (sw_dwarf_reader rest = builder.segment; sw_dwarf_has_more(&rest);) {
        sw_dwarf_reader entry = sw_dwarf_take(&rest, sw_dwarf_fixed(&rest, 4));
        sw_dwarf_reader head = entry;
        sw_call_frame_common common;
        if (follow_to_common(&builder, &head, &common))
            sw_bytes_append(&listed, &(listed_function){sw_dwarf_address(&head, common.address_encoding), entry},
                            sizeof(listed_function));
    }
    listed_function *functions = listed.data;
    size_t count = listed.size / sizeof *functions;
    if (count)
        qsort(functions, count, sizeof *functions, compare_functions);
    for (size_t at = 0; at < count; at++)
        add_function(&builder, functions[at].entry);
    sw_bytes_free(&listed);
    return finish_table(&builder);
}

sw_unwind_rule sw_unwind_table_find(const sw_unwind_table *table, uintptr_t address)
{
    size_t low = 0;
    size_t high = table->row_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->rows[middle].start <= address - table->origin)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? table->rules[table->rows[low - 1].rule] : (sw_unwind_rule){.cfa = SW_CFA_NO_RULE};
}

size_t sw_unwind_table_size(const sw_unwind_table *table)
{
    return table->row_count * sizeof *table->rows + table->rule_count * sizeof *table->rules;
}

void sw_unwind_table_move(sw_unwind_table *table, char *room)
{
    if (!table->row_count)
        return;
    sw_unwind_table moved = *table;
    size_t rows_size = table->row_count * sizeof *table->rows;
    moved.rows = memcpy(room, table->rows, rows_size);
    moved.rules = memcpy(room + rows_size, table->rules, table->rule_count * sizeof *table->rules);
    moved.is_borrowed = true;
    sw_unwind_table_free(table);
    *table = moved;
}

void sw_unwind_table_free(sw_unwind_table *table)
{
    if (!table->is_borrowed) {
        free(table->rows);
        free(table->rules);
    }
    *table = (sw_unwind_table){0};
}
