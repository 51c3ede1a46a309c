#include "store/head/symbol_list.h"

#include "model/validate.h"
#include "store/stored_text.h"

static void put_numbers(sw_buffer *out, const uint64_t *numbers, size_t count)
{
    if (!sw_buffer_reserve(out, count * SW_VARINT_BYTES_MAX))
        return;
    uint8_t *next = out->data + out->size;
    for (size_t i = 0; i < count; i++)
        next = sw_varint_write(next, numbers[i]);
    out->size = (size_t)(next - out->data);
}

#define PUT_NUMBERS(out, ...) \
    put_numbers((out), (const uint64_t[]){__VA_ARGS__}, SW_COUNT(((const uint64_t[]){__VA_ARGS__})))

void sw_symbol_write(const sw_symbols *symbols, sw_symbol_kind kind, size_t id, sw_buffer *out)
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
        sw_slice text = sw_read_text(in);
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

bool sw_symbol_read(sw_cursor *in, sw_interner *interner, sw_symbol_kind kind)
{
    return read_symbol(in, interner, kind, sw_symbols_count(&interner->symbols, kind), true);
}

void sw_symbol_list_write(const sw_symbols *symbols, const size_t *first, sw_buffer *out)
{
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        size_t count = sw_symbols_count(symbols, kind);
        size_t id = first ? first[kind] : 1;
        PUT_NUMBERS(out, id, count - id);
        for (; id < count; id++)
            sw_symbol_write(symbols, kind, id, out);
    }
}

static bool fill_with_placeholders(sw_symbols *symbols, sw_symbol_kind kind, size_t count, sw_id lost_mark)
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
            filled = SW_VEC_PUSH(&symbols->stacks, (sw_stack){.code_frame = lost_mark});
        else
            filled = SW_VEC_EXTEND(&symbols->attributes, count);
    }
    return filled;
}

/* A journal's record may repeat symbols that its head has, if the write that first carried them failed after all. */
/* Of one kind, in one gap. Each costs a placeholder, so a record that claims more counts as damaged too. */
#define LOST_SYMBOLS_MAX ((size_t)1 << 22)

sw_status sw_symbol_list_read(sw_cursor *in, sw_interner *interner, sw_id lost_mark, sw_error *error)
{
    sw_symbols *symbols = &interner->symbols;
    size_t before[SW_SYMBOL_KINDS];
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        before[kind] = sw_symbols_count(symbols, kind);
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        size_t id = sw_cursor_below(in, before[kind] + (lost_mark ? LOST_SYMBOLS_MAX : 0) + 1);
        bool fits = fill_with_placeholders(symbols, kind, id, lost_mark);
        for (size_t end = id + sw_cursor_count(in); fits && id < end; id++)
            fits = read_symbol(in, interner, kind, id, id >= before[kind]);
        if (!fits)
            return SW_FAIL_MEMORY(error);
    }
    if (!in->failed && sw_symbols_validate(symbols, before, error) == SW_OK)
        return SW_OK;

    symbols->strings.count = before[SW_SYMBOL_STRING];
    symbols->modules.count = before[SW_SYMBOL_MODULE];
    symbols->functions.count = before[SW_SYMBOL_FUNCTION];
    symbols->code_frames.count = before[SW_SYMBOL_CODE_FRAME];
    symbols->stacks.count = before[SW_SYMBOL_STACK];
    symbols->attributes.count = before[SW_SYMBOL_ATTRIBUTE];
    return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's symbols do not decode");
}
