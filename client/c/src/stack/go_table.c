#include "stack/go_table.h"

#include <string.h>

#include "stack/dwarf_reader.h"

#define MAGIC_OF_1_18 UINT32_C(0xfffffff0)
#define MAGIC_OF_1_20 UINT32_C(0xfffffff1)

#define FLAG_OUTERMOST 1
#define FLAG_SWITCHES_STACKS 2

/* Bounds the search for a name's end. */
#define NAME_BYTES_MAX 4096

typedef struct {
    uint32_t magic;
    uint16_t zero;
    uint8_t instruction_size;
    uint8_t pointer_size;
    uint64_t function_count;
    uint64_t file_count;
    uint64_t text_start;
    uint64_t names_at;
    uint64_t units_at;
    uint64_t files_at;
    uint64_t depths_at;
    uint64_t index_at;
} table_header;

typedef struct {
    uint32_t start;     /* from the start of the text */
    uint32_t record_at; /* from the start of the index */
} index_entry;

typedef struct {
    uint32_t start;
    uint32_t name_at;
    uint32_t unused[2];
    uint32_t depths;
} record_head;

static bool is_header(const table_header *header, size_t size)
{
    return (header->magic == MAGIC_OF_1_18 || header->magic == MAGIC_OF_1_20) && !header->zero &&
           header->pointer_size == 8 && header->instruction_size && header->names_at >= sizeof *header &&
           header->names_at < header->depths_at && header->depths_at < header->index_at && header->index_at < size &&
           header->function_count < (size - header->index_at) / sizeof(index_entry);
}

sw_go_table sw_go_table_open(const uint8_t *bytes, size_t size)
{
    table_header header;
    for (size_t at = 0; at + sizeof header <= size; at += 8) {
        memcpy(&header, bytes + at, sizeof header);
        if (is_header(&header, size - at))
            return (sw_go_table){.bytes = bytes + at,
                                 .size = size - at,
                                 .text_start = header.text_start,
                                 .function_count = header.function_count,
                                 .names_at = header.names_at,
                                 .depths_at = header.depths_at,
                                 .index_at = header.index_at,
                                 .flags_in_record = header.magic == MAGIC_OF_1_18 ? 37 : 41,
                                 .instruction_size = header.instruction_size};
    }
    return (sw_go_table){0};
}

static index_entry entry_at(const sw_go_table *table, size_t number)
{
    index_entry entry;
    memcpy(&entry, table->bytes + table->index_at + number * sizeof entry, sizeof entry);
    return entry;
}

bool sw_go_table_function(const sw_go_table *table, size_t number, sw_go_function *function)
{
    if (number >= table->function_count)
        return false;
    index_entry entry = entry_at(table, number);
    uint32_t end = entry_at(table, number + 1).start;
    size_t record_at = table->index_at + entry.record_at;
    if (end <= entry.start || record_at + table->flags_in_record >= table->size)
        return false;
    record_head record;
    memcpy(&record, table->bytes + record_at, sizeof record);
    size_t name_at = table->names_at + record.name_at;
    size_t room = name_at < table->size ? table->size - name_at : 0;
    if (!room || !memchr(table->bytes + name_at, 0, room < NAME_BYTES_MAX ? room : NAME_BYTES_MAX))
        return false;
    uint8_t flags = table->bytes[record_at + table->flags_in_record];
    *function = (sw_go_function){.start = table->text_start + entry.start,
                                 .end = table->text_start + end,
                                 .name = (const char *)table->bytes + name_at,
                                 .depths = record.depths,
                                 .is_outermost = flags & FLAG_OUTERMOST,
                                 .switches_stacks = flags & FLAG_SWITCHES_STACKS};
    return true;
}

bool sw_go_table_find(const sw_go_table *table, uint64_t address, sw_go_function *function)
{
    size_t low = 0;
    size_t high = table->function_count ? table->function_count + 1 : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entry_at(table, middle).start <= address - table->text_start)
            low = middle + 1;
        else
            high = middle;
    }
    return low && sw_go_table_function(table, low - 1, function);
}

/* The depths are pairs of varints: the change of depth, zigzag encoded, and for how many instructions it then holds.
 * The depth starts at -1, and a change of 0 ends the list. */
int32_t sw_go_table_stack_depth(const sw_go_table *table, const sw_go_function *function, uint64_t address)
{
    if (!function->depths || table->depths_at + function->depths >= table->index_at)
        return -1;
    sw_dwarf_reader reader = {table->bytes + table->depths_at + function->depths, table->bytes + table->index_at,
                              false};
    uint32_t depth = UINT32_MAX;
    for (uint64_t end = function->start; end <= address;) {
        uint32_t change = (uint32_t)sw_dwarf_unsigned(&reader);
        depth += (change >> 1) ^ (0 - (change & 1));
        end += sw_dwarf_unsigned(&reader) * table->instruction_size;
        if (!change || reader.failed)
            return -1;
    }
    return depth < INT32_MAX / 2 ? (int32_t)depth : -1;
}
