/* Text ends with a NUL, which stored text never holds. A number is its length and then its bytes, highest first. The
 * zeros at the end of a key are left off. */
#include "query/profile/frame_key.h"

#include "base/cursor.h"

static void put_text(sw_buffer *out, const sw_symbols *symbols, sw_id string)
{
    sw_buffer_put(out, sw_symbols_string(symbols, string));
    sw_buffer_put_byte(out, 0);
}

static void put_number(sw_buffer *out, uint64_t number)
{
    int size = number ? 8 - __builtin_clzll(number) / 8 : 0;
    sw_buffer_put_byte(out, (uint8_t)size);
    while (size-- > 0)
        sw_buffer_put_byte(out, (uint8_t)(number >> 8 * size));
}

sw_slice sw_frame_key(const sw_symbols *symbols, sw_id code_frame, sw_buffer *out)
{
    const sw_code_frame *frame = &symbols->code_frames.items[code_frame];
    const sw_function *function = &symbols->functions.items[frame->function];
    if (memcmp(frame, &(sw_code_frame){.function = frame->function}, sizeof *frame) == 0 &&
        memcmp(function, &(sw_function){.name = function->name}, sizeof *function) == 0)
        return sw_symbols_string(symbols, function->name);

    const sw_module *module = &symbols->modules.items[frame->module];
    out->size = 0;
    put_text(out, symbols, function->name);
    put_text(out, symbols, function->file);
    put_number(out, function->start_line);
    put_number(out, function->start_column);
    put_number(out, frame->line);
    put_number(out, frame->column);
    put_text(out, symbols, module->name);
    put_text(out, symbols, module->build_id);
    put_number(out, frame->offset);
    put_text(out, symbols, function->system_name);
    put_text(out, symbols, frame->category);
    put_number(out, function->flags);
    put_number(out, frame->flags);
    while (out->size > 0 && out->data[out->size - 1] == 0)
        out->size--;
    return sw_buffer_slice(out);
}

/* A cursor gives 0 past its end, which stands for the zeros that were left off. */

static sw_slice take_text(sw_cursor *key)
{
    size_t left = sw_cursor_left(key);
    sw_slice text = sw_cursor_bytes(key, left ? strnlen((const char *)key->next, left) : 0);
    sw_cursor_byte(key);
    return text;
}

static uint64_t take_number(sw_cursor *key)
{
    uint64_t number = 0;
    for (uint8_t size = sw_cursor_byte(key); size > 0; size--)
        number = number << 8 | sw_cursor_byte(key);
    return number;
}

sw_slice sw_frame_key_name(sw_slice key)
{
    sw_cursor in = sw_cursor_over(key);
    return take_text(&in);
}

sw_id sw_frame_key_intern(sw_slice key, sw_interner *interner)
{
    sw_cursor in = sw_cursor_over(key);
    sw_function function = {0};
    sw_code_frame frame = {0};
    sw_slice name = take_text(&in);
    sw_slice file = take_text(&in);
    function.start_line = (uint32_t)take_number(&in);
    function.start_column = (uint32_t)take_number(&in);
    frame.line = (uint32_t)take_number(&in);
    frame.column = (uint32_t)take_number(&in);
    sw_slice module_name = take_text(&in);
    sw_slice build_id = take_text(&in);
    frame.offset = take_number(&in);
    sw_slice system_name = take_text(&in);
    sw_slice category = take_text(&in);
    function.flags = (uint32_t)take_number(&in);
    frame.flags = (uint32_t)take_number(&in);

    function.name = sw_intern_string(interner, name);
    function.system_name = sw_intern_string(interner, system_name);
    function.file = sw_intern_string(interner, file);
    frame.function = sw_intern_function(interner, function);
    sw_module module = {.name = sw_intern_string(interner, module_name)};
    module.build_id = sw_intern_string(interner, build_id);
    frame.module = sw_intern_module(interner, module);
    frame.category = sw_intern_string(interner, category);
    return sw_intern_code_frame(interner, frame);
}
