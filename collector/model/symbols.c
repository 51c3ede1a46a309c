#include "model/symbols.h"

#include <inttypes.h>
#include <stdio.h>

bool sw_symbols_init(sw_symbols *symbols)
{
    return SW_VEC_PUSH(&symbols->strings, sw_text("")) && SW_VEC_EXTEND(&symbols->modules, 1) &&
           SW_VEC_EXTEND(&symbols->functions, 1) && SW_VEC_EXTEND(&symbols->code_frames, 1) &&
           SW_VEC_EXTEND(&symbols->stacks, 1) && SW_VEC_EXTEND(&symbols->attributes, 1);
}

void sw_symbols_free(sw_symbols *symbols)
{
    SW_VEC_FREE(&symbols->strings);
    SW_VEC_FREE(&symbols->modules);
    SW_VEC_FREE(&symbols->functions);
    SW_VEC_FREE(&symbols->code_frames);
    SW_VEC_FREE(&symbols->stacks);
    SW_VEC_FREE(&symbols->attributes);
}

size_t sw_symbols_count(const sw_symbols *symbols, sw_symbol_kind kind)
{
    const size_t counts[] = {symbols->strings.count,     symbols->modules.count, symbols->functions.count,
                             symbols->code_frames.count, symbols->stacks.count,  symbols->attributes.count};
    return counts[kind];
}

const char *sw_symbol_kind_name(sw_symbol_kind kind)
{
    static const char *const names[] = {"string", "module", "function", "code frame", "stack", "attribute"};
    return names[kind];
}

sw_slice sw_code_frame_name(const sw_symbols *symbols, sw_id code_frame, sw_buffer *scratch)
{
    const sw_code_frame *frame = &symbols->code_frames.items[code_frame];
    if (frame->flags & SW_CODE_FRAME_CUT)
        return sw_text("(truncated)");
    sw_slice name = sw_symbols_string(symbols, symbols->functions.items[frame->function].name);
    if (name.size)
        return name;

    sw_slice path = sw_symbols_string(symbols, symbols->modules.items[frame->module].name);
    if (path.size == 0)
        return sw_text("<unknown>");
    const uint8_t *slash = memrchr(path.data, '/', path.size - 1);
    scratch->size = 0;
    sw_buffer_put_byte(scratch, '[');
    sw_buffer_put(scratch, sw_slice_after(path, slash ? (size_t)(slash + 1 - path.data) : 0));
    sw_buffer_put_byte(scratch, ']');
    return sw_buffer_slice(scratch);
}

const sw_attribute *sw_attribute_find(const sw_symbols *symbols, sw_id list, sw_slice key)
{
    for (; list; list = symbols->attributes.items[list].previous) {
        if (sw_slice_equal(sw_symbols_string(symbols, symbols->attributes.items[list].key), key))
            return &symbols->attributes.items[list];
    }
    return NULL;
}

sw_slice sw_attribute_text(const sw_symbols *symbols, const sw_attribute *attribute,
                           char digits[SW_ATTRIBUTE_TEXT_SIZE])
{
    if (attribute->kind == SW_ATTRIBUTE_TEXT)
        return sw_symbols_string(symbols, attribute->value);
    if (attribute->kind == SW_ATTRIBUTE_FLAG)
        return sw_text(attribute->value ? "true" : "false");
    if (attribute->kind == SW_ATTRIBUTE_REAL)
        (void)snprintf(digits, SW_ATTRIBUTE_TEXT_SIZE, "%.15g", sw_cell_to_real(attribute->value));
    else
        (void)snprintf(digits, SW_ATTRIBUTE_TEXT_SIZE, "%" PRId64, attribute->value);
    return sw_text(digits);
}
