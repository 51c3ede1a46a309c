/* The table is a header of words, which says where its parts are:
 *
 *     names | each unit's files | file names | value lists | (start, record) for each function, and the end | records
 *
 * A value list gives a number for each instruction of a function: its file, its line, or its innermost inlined call.
 * A function's inlined calls lie outside the table. Only the runtime's description of the module says where, and from
 * Go 1.26 on where the code starts. A stripped file has no symbol for that, but it begins with the table's address. */
#include "symbols/elf/go_table.h"

#include "base/cursor.h"
#include "base/id_map.h"
#include "model/limits.h"

#define MAGIC_OF_1_18 UINT32_C(0xfffffff0)
#define MAGIC_OF_1_20 UINT32_C(0xfffffff1)
/* Functions may share value lists, so the work is bounded apart from the table's size. */
#define STEPS_PER_BYTE 16

/* The words of the header, after its first 8 bytes. */
enum {
    FUNCTION_COUNT,
    FILE_COUNT,
    TEXT_START,
    NAMES,
    UNITS,
    FILES,
    VALUES,
    FUNCTIONS,
    HEADER_WORDS
};
/* The bytes of a record. After its fixed part come value lists, and then offsets into the function data. */
enum {
    NAME_AT = 4,
    FILE_LIST_AT = 20,
    LINE_LIST_AT = 24,
    LIST_COUNT_AT = 28,
    UNIT_AT = 32
};
enum {
    CALL_LIST = 2,
    CALL_DATA = 3
};
/* The words of the module's description. */
enum {
    MODULE_NAMES = 1,
    MODULE_TEXT = 22
};

typedef struct {
    size_t record_size;
    size_t call_size;
    size_t call_name_at; /* the offset of an instruction at the place of the call follows */
    size_t module_data_word;
} layout;

static const layout layout_of_1_18 = {40, 20, 12, 38};
static const layout layout_of_1_20 = {44, 16, 4, 40};

typedef struct {
    sw_index_builder *builder;
    const layout *layout;
    size_t word_size;
    size_t instruction_size;
    uint64_t header[HEADER_WORDS];
    sw_slice table;
    sw_slice function_data;
    uint64_t text_start;
    uint64_t steps_left;
    sw_id_map strings; /* by where the table has them */

    /* For one function. Rows count from its start, and each value is one more than Go's, so that 0 is none. */
    uint64_t start;
    uint32_t size;
    uint32_t unit;
    sw_index_rows files, lines, calls;
} reader;

static sw_slice from(sw_slice bytes, uint64_t offset)
{
    return offset < bytes.size ? sw_slice_after(bytes, offset) : sw_text("");
}

/* 0 past the end. */
static uint64_t number_at(sw_slice bytes, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    bytes = from(bytes, offset);
    for (size_t i = size; bytes.size >= size && i-- > 0;)
        number = number << 8 | bytes.data[i];
    return number;
}

static uint32_t u32_at(sw_slice bytes, uint64_t offset)
{
    return (uint32_t)number_at(bytes, offset, 4);
}

static bool open_table(reader *self, sw_slice bytes)
{
    uint32_t magic = u32_at(bytes, 0);
    if (magic != MAGIC_OF_1_18 && magic != MAGIC_OF_1_20)
        return false;
    self->layout = magic == MAGIC_OF_1_18 ? &layout_of_1_18 : &layout_of_1_20;
    self->instruction_size = number_at(bytes, 6, 1);
    self->word_size = number_at(bytes, 7, 1);
    self->table = bytes;
    if (number_at(bytes, 4, 2) || !self->instruction_size || (self->word_size != 4 && self->word_size != 8))
        return false;
    for (size_t i = 0; i < HEADER_WORDS; i++) {
        self->header[i] = number_at(bytes, 8 + i * self->word_size, self->word_size);
        if (i >= NAMES && (self->header[i] >= bytes.size || (i > NAMES && self->header[i] < self->header[i - 1])))
            return false;
    }
    self->text_start = self->header[TEXT_START];
    return self->header[NAMES] && self->header[FUNCTION_COUNT] < (bytes.size - self->header[FUNCTIONS]) / 8;
}

/* Some linkers put it in a section with other data. */
static bool find_table(reader *self, const sw_go_section *sections, size_t count, uint64_t *address)
{
    for (const sw_go_section *section = sections; section < sections + count; section++) {
        for (size_t at = 0; section->may_hold_table && at < section->bytes.size; at += 4) {
            *address = section->address + at;
            if (open_table(self, sw_slice_after(section->bytes, at)))
                return true;
        }
    }
    return false;
}

static sw_slice find_module(const reader *self, const sw_go_section *sections, size_t count, uint64_t table_address)
{
    size_t word = self->word_size;
    for (const sw_go_section *section = sections; section < sections + count; section++) {
        for (size_t at = 0; section->is_writable && at < section->bytes.size; at += word) {
            if (number_at(section->bytes, at, word) == table_address &&
                number_at(section->bytes, at + MODULE_NAMES * word, word) == table_address + self->header[NAMES])
                return sw_slice_after(section->bytes, at);
        }
    }
    return sw_text("");
}

static void read_module(reader *self, const sw_go_section *sections, size_t count, sw_slice module)
{
    if (!self->text_start)
        self->text_start = number_at(module, MODULE_TEXT * self->word_size, self->word_size);
    uint64_t data = number_at(module, self->layout->module_data_word * self->word_size, self->word_size);
    for (size_t i = 0; data && i < count && !self->function_data.size; i++)
        self->function_data = from(sections[i].bytes, data - sections[i].address);
}

static bool take_steps(reader *self, uint64_t steps)
{
    self->steps_left -= SW_MIN(steps, self->steps_left);
    return self->steps_left && !self->builder->failed;
}

/* The builder's string for the one that starts at an offset in a part; 0 if none starts there. */
static uint32_t string_in(reader *self, size_t part, uint32_t offset)
{
    uint64_t at = self->header[part] + offset;
    if (at >= self->header[part + 1] || (offset && self->table.data[at - 1]))
        return 0;
    uint32_t string = sw_id_map_get(&self->strings, at);
    if (string)
        return string;
    const char *text = (const char *)self->table.data + at;
    size_t size = strnlen(text, SW_MIN(self->header[part + 1] - at, SW_NAME_BYTES_MAX));
    string = sw_index_builder_string(self->builder, sw_slice_of(text, size));
    self->builder->failed |= string && !sw_id_map_set(&self->strings, at, string);
    return string;
}

/* A list is pairs of varints: the change of the value, zigzag encoded, and for how many instructions it then holds.
 * The value starts at -1. Past the first pair, a change of 0 ends the list. The last row marks the end. */
static void read_values(reader *self, uint32_t offset, sw_index_rows *rows)
{
    sw_cursor in = sw_cursor_over(offset ? from(self->table, self->header[VALUES] + offset) : sw_text(""));
    sw_index_row row = {0};
    rows->count = 0;
    while (row.address < self->size && take_steps(self, 1)) {
        uint32_t change = (uint32_t)sw_cursor_signed(&in);
        uint64_t size = (uint64_t)(uint32_t)sw_cursor_varint(&in) * self->instruction_size;
        if (in.failed || (!change && row.address))
            break;
        row.value += change;
        self->builder->failed |= size && !SW_VEC_PUSH(rows, row);
        row.address += (uint32_t)SW_MIN(size, self->size - row.address);
    }
    self->builder->failed |= !SW_VEC_PUSH(rows, (sw_index_row){row.address, 0});
}

static uint32_t file_at(reader *self, uint32_t offset)
{
    uint32_t number = sw_index_find(&self->files, offset);
    uint64_t entry = self->header[UNITS] + 4 * ((uint64_t)self->unit + number - 1);
    return number && entry < self->header[FILES] ? string_in(self, FILES, u32_at(self->table, entry)) : 0;
}

static uint32_t line_at(const reader *self, uint32_t offset)
{
    uint32_t value = sw_index_find(&self->lines, offset);
    return value && value <= INT32_MAX ? value - 1 : 0;
}

/* A stretch ends where either the line or the file changes. */
static void add_lines(reader *self)
{
    size_t file = 0;
    size_t line = 0;
    for (uint32_t at = 0; file + 1 < self->files.count && line + 1 < self->lines.count;) {
        uint32_t end = SW_MIN(self->files.items[file + 1].address, self->lines.items[line + 1].address);
        sw_index_builder_line(self->builder, self->start + at, end - at, file_at(self, at), line_at(self, at));
        file += self->files.items[file + 1].address == end;
        line += self->lines.items[line + 1].address == end;
        at = end;
    }
}

/* The calls that are inlined at one row. Each names an instruction of its caller, which leads to the next. */
static void add_calls(reader *self, sw_slice calls, const sw_index_row *row)
{
    sw_scope_note chain[SW_INLINE_DEPTH_MAX];
    size_t depth = 0;
    for (uint32_t number = row->value; number; depth++) {
        sw_slice call = from(calls, (uint64_t)(number - 1) * self->layout->call_size);
        uint32_t name = string_in(self, NAMES, u32_at(call, self->layout->call_name_at));
        uint32_t place = u32_at(call, self->layout->call_name_at + 4);
        if (depth == SW_COUNT(chain) || call.size < self->layout->call_size || !name || place >= self->size ||
            !take_steps(self, 1))
            return;
        chain[depth] =
            (sw_scope_note){.name = name, .call_file = file_at(self, place), .call_line = line_at(self, place)};
        number = sw_index_find(&self->calls, place);
    }
    for (uint32_t level = SW_LEVEL_INLINED; depth-- > 0; level++) {
        chain[depth].level = level;
        sw_index_builder_scope(self->builder, self->start + row->address, row[1].address - row->address, chain[depth]);
    }
}

static void add_function(reader *self, sw_slice record)
{
    size_t fixed = self->layout->record_size;
    uint32_t name = record.size >= fixed ? string_in(self, NAMES, u32_at(record, NAME_AT)) : 0;
    if (!name)
        return;
    sw_index_builder_scope(self->builder, self->start, self->size,
                           (sw_scope_note){.level = SW_LEVEL_FUNCTION, .name = name});
    self->unit = u32_at(record, UNIT_AT);
    read_values(self, u32_at(record, FILE_LIST_AT), &self->files);
    read_values(self, u32_at(record, LINE_LIST_AT), &self->lines);
    add_lines(self);

    uint64_t list_count = u32_at(record, LIST_COUNT_AT);
    if (list_count <= CALL_LIST || record.data[fixed - 1] <= CALL_DATA)
        return;
    sw_slice calls = from(self->function_data, u32_at(record, fixed + 4 * (list_count + CALL_DATA)));
    read_values(self, u32_at(record, fixed + sizeof(uint32_t) * CALL_LIST), &self->calls);
    for (size_t i = 0; i + 1 < self->calls.count; i++)
        add_calls(self, calls, &self->calls.items[i]);
}

bool sw_go_table_read(const sw_go_section *sections, size_t count, uint64_t base, sw_index_builder *builder)
{
    reader self = {.builder = builder};
    uint64_t address = 0;
    if (!find_table(&self, sections, count, &address))
        return false;
    read_module(&self, sections, count, find_module(&self, sections, count, address));
    self.steps_left = STEPS_PER_BYTE * (uint64_t)self.table.size;
    sw_slice functions = from(self.table, self.header[FUNCTIONS]);
    for (uint64_t i = 0; self.text_start && i < self.header[FUNCTION_COUNT] && take_steps(&self, 1); i++) {
        uint32_t start = u32_at(functions, 8 * i);
        uint32_t end = u32_at(functions, 8 * i + 8);
        self.start = self.text_start - base + start;
        self.size = end - start;
        if (start < end)
            add_function(&self, from(functions, u32_at(functions, 8 * i + 4)));
    }
    sw_id_map_free(&self.strings);
    SW_VEC_FREE(&self.files);
    SW_VEC_FREE(&self.lines);
    SW_VEC_FREE(&self.calls);
    return self.text_start != 0;
}
