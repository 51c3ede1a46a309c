#include "store/journal_record.h"

#include "model/validate.h"
#include "store/header_codec.h"

static void put_numbers(sw_buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sw_buffer_put_varint(out, numbers[i]);
}

#define PUT_NUMBERS(out, ...) \
    put_numbers((out), (const uint64_t[]){__VA_ARGS__}, SW_COUNT(((const uint64_t[]){__VA_ARGS__})))

static void write_symbol(const sw_symbols *symbols, sw_symbol_kind kind, size_t id, sw_buffer *out)
{
    if (kind == SW_SYMBOL_STRING) {
        sw_buffer_put_sized(out, symbols->strings.items[id]);
    } else if (kind == SW_SYMBOL_MODULE) {
        PUT_NUMBERS(out, symbols->modules.items[id].name, symbols->modules.items[id].build_id);
    } else if (kind == SW_SYMBOL_FUNCTION) {
        sw_function f = symbols->functions.items[id];
        PUT_NUMBERS(out, f.name, f.system_name, f.file, f.start_line, f.start_column, f.flags);
    } else if (kind == SW_SYMBOL_CODE_FRAME) {
        sw_code_frame f = symbols->code_frames.items[id];
        PUT_NUMBERS(out, f.offset, f.function, f.module, f.category, f.line, f.column, f.flags);
    } else if (kind == SW_SYMBOL_STACK) {
        PUT_NUMBERS(out, id - symbols->stacks.items[id].parent, symbols->stacks.items[id].code_frame);
    } else {
        sw_attribute a = symbols->attributes.items[id];
        PUT_NUMBERS(out, sw_zigzag(a.value), a.previous, a.key, a.unit, a.kind);
    }
}

static uint32_t read_word(sw_cursor *in)
{
    return (uint32_t)sw_cursor_below(in, (uint64_t)UINT32_MAX + 1);
}

static void read_words(sw_cursor *in, uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = read_word(in);
}

/* Reads the symbol with this id, and appends it if `keep`. False when memory runs out. */
static bool read_symbol(sw_cursor *in, sw_interner *interner, sw_symbol_kind kind, size_t id, bool keep)
{
    sw_symbols *symbols = &interner->symbols;
    uint32_t w[6];
    if (kind == SW_SYMBOL_STRING) {
        sw_slice text = sw_cursor_sized(in);
        return !keep || ((text = sw_arena_copy(&interner->text, text)).data && SW_VEC_PUSH(&symbols->strings, text));
    }
    if (kind == SW_SYMBOL_MODULE) {
        read_words(in, w, 2);
        return !keep || SW_VEC_PUSH(&symbols->modules, (sw_module){w[0], w[1]});
    }
    if (kind == SW_SYMBOL_FUNCTION) {
        read_words(in, w, 6);
        return !keep || SW_VEC_PUSH(&symbols->functions, (sw_function){w[0], w[1], w[2], w[3], w[4], w[5]});
    }
    if (kind == SW_SYMBOL_STACK) {
        read_words(in, w, 2);
        return !keep || SW_VEC_PUSH(&symbols->stacks, (sw_stack){(sw_id)id - w[0], w[1]});
    }
    uint64_t wide = sw_cursor_varint(in);
    if (kind == SW_SYMBOL_CODE_FRAME) {
        read_words(in, w, 6);
        return !keep || SW_VEC_PUSH(&symbols->code_frames, (sw_code_frame){wide, w[0], w[1], w[2], w[3], w[4], w[5]});
    }
    read_words(in, w, 4);
    return !keep || SW_VEC_PUSH(&symbols->attributes, (sw_attribute){sw_unzigzag(wide), w[0], w[1], w[2], w[3]});
}

static int64_t total_of(const sw_table *samples, size_t type)
{
    const int64_t *values = samples->columns[SW_SAMPLE_VALUES + type];
    sw_sum total = 0;
    for (size_t row = 0; values && row < samples->rows; row++)
        total += sw_or_zero(values[row]);
    return total == sw_sum_clamp(total) ? (int64_t)total : SW_ABSENT;
}

sw_head_upload *sw_record_write(const sw_record_label *label, sw_head *head, sw_recording *recording, sw_buffer *out)
{
    sw_buffer_put_sized(out, label->tenant);
    sw_buffer_put_sized(out, label->service);
    sw_buffer_put_signed(out, label->head_number);
    sw_fields_write(&label->header, SW_FIELDS(sw_upload), out);
    sw_buffer_put_sized(out, label->series);
    sw_buffer_put_sized(out, label->layout);
    sw_buffer_put_sized(out, label->state);

    const sw_symbols *symbols = &head->interner.symbols;
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        size_t count = sw_symbols_count(symbols, kind);
        PUT_NUMBERS(out, head->journaled[kind], count - head->journaled[kind]);
        for (size_t id = head->journaled[kind]; id < count; id++)
            write_symbol(symbols, kind, id, out);
    }

    int64_t totals[SW_SAMPLE_TYPES_MAX];
    for (size_t type = 0; type < recording->layout.type_count; type++)
        totals[type] = total_of(&recording->tables[SW_TABLE_SAMPLES], type);
    sw_fields_write(totals, recording->layout.type_count, out);

    size_t tables_start = out->size;
    for (uint32_t left = (uint32_t)label->header.tables; left;) {
        sw_table_id id = (sw_table_id)sw_take_bit(&left);
        sw_table_pack(&recording->tables[id], id, out);
        sw_table_free(&recording->tables[id]);
    }
    if (out->failed)
        return NULL;
    return sw_head_upload_create(head, &label->header, totals, recording->layout.type_count,
                                 sw_slice_after(sw_buffer_slice(out), tables_start));
}

bool sw_record_read_label(sw_cursor *record, sw_record_label *label)
{
    label->tenant = sw_cursor_sized(record);
    label->service = sw_cursor_sized(record);
    label->head_number = sw_cursor_signed(record);
    sw_fields_read(record, &label->header, SW_FIELDS(sw_upload));
    label->series = sw_cursor_sized(record);
    label->layout = sw_cursor_sized(record);
    label->state = sw_cursor_sized(record);
    return !record->failed && sw_header_is_sane(&label->header) && label->head_number > 0 &&
           label->head_number <= label->header.number;
}

static bool fill_with_placeholders(sw_symbols *symbols, sw_symbol_kind kind, size_t count)
{
    bool filled = true;
    while (filled && sw_symbols_count(symbols, kind) < count) {
        if (kind == SW_SYMBOL_STRING)
            filled = SW_VEC_PUSH(&symbols->strings, sw_text("(lost)"));
        else if (kind == SW_SYMBOL_MODULE)
            filled = SW_VEC_EXTEND(&symbols->modules, count);
        else if (kind == SW_SYMBOL_FUNCTION)
            filled = SW_VEC_EXTEND(&symbols->functions, count);
        else if (kind == SW_SYMBOL_CODE_FRAME)
            filled = SW_VEC_EXTEND(&symbols->code_frames, count);
        else if (kind == SW_SYMBOL_STACK)
            filled = SW_VEC_PUSH(&symbols->stacks, (sw_stack){.code_frame = SW_HEAD_CUT_MARK});
        else
            filled = SW_VEC_EXTEND(&symbols->attributes, count);
    }
    return filled;
}

/* A record may repeat symbols that the head has, if the write that first carried them failed after all. */
static sw_status restore_symbols(sw_cursor *in, sw_head *head, sw_error *error)
{
    sw_symbols *symbols = &head->interner.symbols;
    size_t before[SW_SYMBOL_KINDS];
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        before[kind] = sw_symbols_count(symbols, kind);
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        size_t id = sw_cursor_below(in, INT32_MAX);
        bool fits = fill_with_placeholders(symbols, kind, id);
        for (size_t end = id + sw_cursor_count(in); fits && id < end; id++)
            fits = read_symbol(in, &head->interner, kind, id, id >= before[kind]);
        if (!fits)
            return SW_FAIL_MEMORY(error);
    }
    if (!in->failed && sw_symbols_validate(symbols, before, error) == SW_OK)
        return sw_head_note_keys(head, before[SW_SYMBOL_ATTRIBUTE]) ? SW_OK : SW_FAIL_MEMORY(error);

    symbols->strings.count = before[SW_SYMBOL_STRING];
    symbols->modules.count = before[SW_SYMBOL_MODULE];
    symbols->functions.count = before[SW_SYMBOL_FUNCTION];
    symbols->code_frames.count = before[SW_SYMBOL_CODE_FRAME];
    symbols->stacks.count = before[SW_SYMBOL_STACK];
    symbols->attributes.count = before[SW_SYMBOL_ATTRIBUTE];
    return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's symbols do not decode");
}

/* Queries read a head's rows unchecked, so those that come from disk are checked here, once. */
static sw_status validate_tables(sw_slice tables, const sw_upload *header, const sw_symbols *symbols, sw_error *error)
{
    sw_bounds bounds = {0};
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        bounds.symbols[kind] = sw_symbols_count(symbols, kind);
    sw_cursor in = sw_cursor_over(tables);
    for (uint32_t left = (uint32_t)header->tables; left;) {
        sw_table_shape shape;
        sw_table_skip(&in, &shape);
        bounds.rows[sw_take_bit(&left)] = shape.rows;
    }
    if (in.failed || (uint64_t)header->attributes >= symbols->attributes.count)
        return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's tables do not decode");

    sw_decoded_table decoded = {0};
    sw_status status = SW_OK;
    in = sw_cursor_over(tables);
    for (uint32_t left = (uint32_t)header->tables; left && status == SW_OK;) {
        sw_table_id id = (sw_table_id)sw_take_bit(&left);
        status = sw_table_unpack(&in, SW_ALL_BITS, &decoded, error);
        if (status == SW_OK && sw_table_validate(&decoded.table, id, &bounds, error) != SW_OK)
            status = SW_ERR_CORRUPT;
    }
    sw_decoded_table_free(&decoded);
    return status;
}

sw_status sw_record_restore(sw_cursor *record, const sw_record_label *label, sw_head *head, sw_error *error)
{
    sw_upload header = label->header;
    SW_TRY(sw_head_place(head, label->series, label->layout, &header, error));
    SW_TRY(restore_symbols(record, head, error));

    int64_t totals[SW_SAMPLE_TYPES_MAX];
    size_t total_count = head->layouts.items[header.layout].type_count;
    sw_fields_read(record, totals, total_count);
    sw_slice tables = sw_cursor_bytes(record, sw_cursor_left(record));
    if (record->failed)
        return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's record is cut short");
    SW_TRY(validate_tables(tables, &header, &head->interner.symbols, error));

    sw_head_upload *upload = sw_head_upload_create(head, &header, totals, total_count, tables);
    if (!upload || !sw_head_expect(head))
        return SW_FAIL_MEMORY(error);
    sw_head_add(head, upload);
    return SW_OK;
}
