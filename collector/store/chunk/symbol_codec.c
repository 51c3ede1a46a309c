/* Each table but the strings and stacks is stored as plain numbers. A field is first replaced by its difference from
 * a prediction. One function for each table does that, in either direction, so that the two cannot disagree. */
#include "store/chunk/symbol_codec.h"

#include "base/utf8.h"
#include "model/interner.h"
#include "model/validate.h"
#include "store/chunk/stack_codec.h"
#include "store/chunk/table_section.h"

#define MODULE_COLUMNS 2
#define FUNCTION_COLUMNS 6
#define CODE_FRAME_COLUMNS 7
#define ATTRIBUTE_COLUMNS 5
#define TABLE_STREAMS(columns) (1 + 2 * (columns))

enum {
    STRINGS,
    MODULES,
    FUNCTIONS = MODULES + TABLE_STREAMS(MODULE_COLUMNS),
    CODE_FRAMES = FUNCTIONS + TABLE_STREAMS(FUNCTION_COLUMNS),
    STACKS = CODE_FRAMES + TABLE_STREAMS(CODE_FRAME_COLUMNS),
};

enum {
    ATTRIBUTES = STRINGS + 1,
    POPULARITIES = ATTRIBUTES + TABLE_STREAMS(ATTRIBUTE_COLUMNS), /* one for each of `rest_kinds` */
};

static const sw_symbol_kind rest_kinds[] = {SW_SYMBOL_STRING, SW_SYMBOL_MODULE, SW_SYMBOL_ATTRIBUTE};

/* The row being written or read. */
typedef struct {
    bool decoding;
    const sw_table *table;
    size_t row;
} transfer;

static inline void move_wide(const transfer *at, size_t column, uint64_t *field, uint64_t predicted)
{
    int64_t *cell = &at->table->columns[column][at->row];
    if (at->decoding)
        *field = (uint64_t)*cell + predicted;
    else
        *cell = (int64_t)(*field - predicted);
}

static inline void move(const transfer *at, size_t column, uint32_t *field, uint32_t predicted)
{
    uint64_t wide = at->decoding ? 0 : *field;
    move_wide(at, column, &wide, predicted);
    *field = (uint32_t)wide;
}

/* Ids are given out in order of first use, so a reference is mostly to the next new one or to a recent one. */
typedef struct {
    sw_id newest;
    sw_id recent[2];
} reference_history;

enum {
    REFERS_TO_NONE,
    REFERS_TO_NEXT,
    REFERS_TO_RECENT,
    REFERS_TO_OLDER = REFERS_TO_RECENT + 2
};

static inline void move_reference(const transfer *at, size_t column, sw_id *id, reference_history *past, size_t slot)
{
    int64_t *cell = &at->table->columns[column][at->row];
    if (at->decoding) {
        const sw_id choices[] = {0, past->newest + 1, past->recent[0], past->recent[1]};
        uint64_t code = (uint64_t)*cell;
        *id = code < REFERS_TO_OLDER ? choices[code] : (sw_id)(code - REFERS_TO_OLDER);
    } else if (*id == 0 || *id == past->newest + 1) {
        *cell = *id ? REFERS_TO_NEXT : REFERS_TO_NONE;
    } else if (*id == past->recent[0] || *id == past->recent[1]) {
        *cell = REFERS_TO_RECENT + (*id != past->recent[0]);
    } else {
        *cell = REFERS_TO_OLDER + (int64_t)*id;
    }
    past->newest = SW_MAX(past->newest, *id);
    past->recent[slot] = *id;
}

static bool move_modules(transfer at, const sw_symbols *symbols)
{
    for (at.row = 0; at.row < at.table->rows; at.row++) {
        sw_module *module = &symbols->modules.items[at.row + 1];
        move(&at, 0, &module->name, 0);
        move(&at, 1, &module->build_id, 0);
    }
    return true;
}

static bool move_functions(transfer at, const sw_symbols *symbols)
{
    reference_history past[3] = {0};
    for (at.row = 0; at.row < at.table->rows; at.row++) {
        sw_function *function = &symbols->functions.items[at.row + 1];
        const sw_function *previous = function - 1;
        move_reference(&at, 0, &function->name, &past[0], 0);
        move_reference(&at, 1, &function->system_name, &past[1], 0);
        sw_id left_file = previous->file;
        move_reference(&at, 2, &function->file, &past[2], 0);
        if (function->file != left_file)
            past[2].recent[1] = left_file;
        move(&at, 3, &function->start_line, function->file == previous->file ? previous->start_line : 0);
        move(&at, 4, &function->start_column, 0);
        move(&at, 5, &function->flags, 0);
    }
    return true;
}

static bool move_code_frames(transfer at, const sw_symbols *symbols)
{
    size_t function_count = symbols->functions.count;
    uint32_t *last_lines = sw_alloc(function_count, sizeof *last_lines);
    if (!last_lines)
        return false;
    for (size_t id = 0; id < function_count; id++)
        last_lines[id] = symbols->functions.items[id].start_line;

    reference_history past = {0};
    for (at.row = 0; at.row < at.table->rows; at.row++) {
        sw_code_frame *frame = &symbols->code_frames.items[at.row + 1];
        const sw_code_frame *previous = frame - 1;
        move(&at, 0, &frame->flags, 0);
        move(&at, 1, &frame->module, previous->module);
        move_wide(&at, 2, &frame->offset, frame->module == previous->module ? previous->offset : 0);
        move_reference(&at, 3, &frame->function, &past, frame->flags & SW_CODE_FRAME_INLINED);
        uint32_t *last_line = &last_lines[frame->function < function_count ? frame->function : 0];
        move(&at, 4, &frame->line, *last_line);
        *last_line = frame->line;
        move(&at, 5, &frame->column, 0);
        move(&at, 6, &frame->category, 0);
    }
    sw_free(last_lines);
    return true;
}

static bool move_attributes(transfer at, const sw_symbols *symbols)
{
    uint64_t last_text = 0;
    for (at.row = 0; at.row < at.table->rows; at.row++) {
        sw_attribute *attribute = &symbols->attributes.items[at.row + 1];
        /* Lists mostly share a beginning, or go on from the link before. */
        int64_t *cell = &at.table->columns[0][at.row];
        if (at.decoding)
            attribute->previous = *cell == 1 ? (sw_id)at.row : (sw_id)((uint64_t)*cell / 2);
        else
            *cell = attribute->previous == at.row ? 1 : (int64_t)attribute->previous * 2;
        move(&at, 1, &attribute->key, 0);
        move(&at, 2, &attribute->unit, 0);
        move(&at, 3, &attribute->kind, 0);
        uint64_t value = at.decoding ? 0 : (uint64_t)attribute->value;
        bool text = attribute->kind == SW_ATTRIBUTE_TEXT;
        move_wide(&at, 4, &value, text ? last_text : 0);
        attribute->value = (int64_t)value;
        last_text = text ? SW_MAX(last_text, value) : last_text;
    }
    return true;
}

typedef struct {
    sw_symbol_kind kind;
    size_t first_stream;
    size_t column_count;
    bool (*move_rows)(transfer at, const sw_symbols *symbols); /* false when memory runs out */
} symbol_table;

static const symbol_table code_tables[] = {
    {SW_SYMBOL_MODULE, MODULES, MODULE_COLUMNS, move_modules},
    {SW_SYMBOL_FUNCTION, FUNCTIONS, FUNCTION_COLUMNS, move_functions},
    {SW_SYMBOL_CODE_FRAME, CODE_FRAMES, CODE_FRAME_COLUMNS, move_code_frames},
};
static const symbol_table attribute_table = {SW_SYMBOL_ATTRIBUTE, ATTRIBUTES, ATTRIBUTE_COLUMNS, move_attributes};

static void encode_table(const sw_symbols *symbols, const symbol_table *which, sw_section_writer *writer)
{
    sw_table table = {.rows = sw_symbols_count(symbols, which->kind) - 1};
    int64_t *cells = sw_alloc(table.rows * which->column_count, sizeof *cells);
    for (size_t column = 0; cells && column < which->column_count; column++)
        table.columns[column] = cells + column * table.rows;
    if (cells && which->move_rows((transfer){.table = &table}, symbols))
        sw_table_section_add_numbers(writer, which->first_stream, &table);
    else
        writer->bytes.failed = true;
    sw_free(cells);
}

/* Stored text holds no NUL, so one ends each string. */
static void encode_strings(const sw_symbols *symbols, size_t first, size_t end, sw_section_writer *writer)
{
    sw_buffer text = {0};
    for (size_t id = first; id < end; id++) {
        sw_buffer_put(&text, symbols->strings.items[id]);
        sw_buffer_put_byte(&text, 0);
    }
    sw_section_add(writer, STRINGS, &text, SW_EFFORT_THOROUGH);
    sw_buffer_free(&text);
}

void sw_symbols_encode_code(const sw_ordered_symbols *ordered, sw_section_writer *writer)
{
    encode_strings(&ordered->symbols, 1, ordered->code_string_count, writer);
    for (size_t i = 0; i < SW_COUNT(code_tables); i++)
        encode_table(&ordered->symbols, &code_tables[i], writer);
    sw_stacks_encode(&ordered->symbols, ordered->popularity[SW_SYMBOL_STACK], STACKS, writer);
}

void sw_symbols_encode_rest(const sw_ordered_symbols *ordered, sw_section_writer *writer)
{
    encode_strings(&ordered->symbols, ordered->code_string_count, ordered->symbols.strings.count, writer);
    encode_table(&ordered->symbols, &attribute_table, writer);
    for (size_t i = 0; i < SW_COUNT(rest_kinds); i++) {
        sw_buffer popularity = {.data = ordered->popularity[rest_kinds[i]],
                                .size = sw_symbols_count(&ordered->symbols, rest_kinds[i])};
        sw_section_add(writer, POPULARITIES + i, &popularity, SW_EFFORT_QUICK);
    }
}

static bool extend_table(sw_symbols *symbols, sw_symbol_kind kind, size_t count)
{
    if (kind == SW_SYMBOL_MODULE)
        return SW_VEC_EXTEND(&symbols->modules, count);
    if (kind == SW_SYMBOL_FUNCTION)
        return SW_VEC_EXTEND(&symbols->functions, count);
    if (kind == SW_SYMBOL_CODE_FRAME)
        return SW_VEC_EXTEND(&symbols->code_frames, count);
    return SW_VEC_EXTEND(&symbols->attributes, count);
}

static sw_status decode_table(sw_section *section, const symbol_table *which, sw_symbols *symbols, sw_error *error)
{
    sw_decoded_table decoded = {0};
    sw_status status =
        sw_table_section_read_numbers(section, which->first_stream, which->column_count, &decoded, error);
    if (status == SW_OK && !(extend_table(symbols, which->kind, decoded.table.rows + 1) &&
                             which->move_rows((transfer){.decoding = true, .table = &decoded.table}, symbols)))
        status = SW_FAIL_MEMORY(error);
    sw_decoded_table_free(&decoded);
    return status;
}

static sw_status decode_strings(sw_section *section, sw_decoded_symbols *decoded, sw_error *error)
{
    sw_slice text;
    SW_TRY(sw_section_stream(section, STRINGS, &text, error));
    text = sw_arena_copy(&decoded->text, text);
    if (!text.data)
        return SW_FAIL_MEMORY(error);
    for (size_t start = 0; start < text.size;) {
        sw_slice string = sw_text((const char *)text.data + start);
        if (!sw_utf8_is_clean(string))
            return SW_FAIL(error, SW_ERR_CORRUPT, "a string is not UTF-8");
        if (!SW_VEC_PUSH(&decoded->symbols.strings, string))
            return SW_FAIL_MEMORY(error);
        start += string.size + 1;
    }
    return SW_OK;
}

/* Checks the tables from `first` to `last`. The others are either checked already or valid by how they decode. */
static sw_status validate(const sw_symbols *symbols, sw_symbol_kind first, sw_symbol_kind last, sw_error *error)
{
    size_t unchecked[SW_SYMBOL_KINDS];
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        unchecked[kind] = kind >= first && kind <= last ? 1 : sw_symbols_count(symbols, kind);
    return sw_symbols_validate(symbols, unchecked, error) == SW_OK ? SW_OK : SW_ERR_CORRUPT;
}

sw_status sw_symbols_decode_code(sw_section *section, sw_decoded_symbols *decoded, sw_error *error)
{
    if (!sw_symbols_init(&decoded->symbols))
        return SW_FAIL_MEMORY(error);
    SW_TRY(decode_strings(section, decoded, error));
    for (size_t i = 0; i < SW_COUNT(code_tables); i++)
        SW_TRY(decode_table(section, &code_tables[i], &decoded->symbols, error));
    SW_TRY(validate(&decoded->symbols, SW_SYMBOL_MODULE, SW_SYMBOL_CODE_FRAME, error));

    sw_buffer popularity = {0};
    sw_status status = sw_stacks_decode(section, STACKS, &decoded->symbols, &popularity, error);
    if (status == SW_OK && !sw_handles_assign(popularity.data, popularity.size, &decoded->handles[SW_SYMBOL_STACK]))
        status = SW_FAIL_MEMORY(error);
    sw_buffer_free(&popularity);
    return status;
}

sw_status sw_symbols_decode_rest(sw_section *section, sw_decoded_symbols *decoded, sw_error *error)
{
    SW_TRY(decode_strings(section, decoded, error));
    SW_TRY(decode_table(section, &attribute_table, &decoded->symbols, error));
    SW_TRY(validate(&decoded->symbols, SW_SYMBOL_ATTRIBUTE, SW_SYMBOL_ATTRIBUTE, error));
    for (size_t i = 0; i < SW_COUNT(rest_kinds); i++) {
        sw_slice popularity;
        SW_TRY(sw_section_stream(section, POPULARITIES + i, &popularity, error));
        if (popularity.size != sw_symbols_count(&decoded->symbols, rest_kinds[i]))
            return SW_FAIL(error, SW_ERR_CORRUPT, "the handles do not match the symbols");
        if (!sw_handles_assign(popularity.data, popularity.size, &decoded->handles[rest_kinds[i]]))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

size_t sw_decoded_symbols_bytes(const sw_decoded_symbols *decoded)
{
    size_t bytes = sw_interner_bytes(&(sw_interner){.symbols = decoded->symbols, .text = decoded->text});
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        bytes += decoded->handles[kind].capacity * sizeof(sw_id);
    return bytes;
}

void sw_decoded_symbols_free(sw_decoded_symbols *decoded)
{
    sw_symbols_free(&decoded->symbols);
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        SW_VEC_FREE(&decoded->handles[kind]);
    sw_arena_free(&decoded->text);
}
