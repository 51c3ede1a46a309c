#include "formats/export/folded.h"

#include <inttypes.h>

static void put_name(sw_slice name, sw_buffer *out)
{
    if (!sw_buffer_reserve(out, name.size))
        return;
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = name.data[i] < ' ' ? ' ' : name.data[i];
        out->data[out->size++] = byte == ';' ? ':' : byte;
    }
}

sw_status sw_folded_write(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    const sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    SW_VEC(sw_id) path = {0};
    sw_buffer scratch = {0};
    for (size_t row = 0; row < samples->rows && !out->failed; row++) {
        int64_t value = sw_or_zero(sw_table_number(samples, SW_SAMPLE_VALUES + type, row));
        if (value == 0)
            continue;
        sw_id stack = sw_table_ref(samples, SW_SAMPLE_STACK, row);
        for (; stack; stack = symbols->stacks.items[stack].parent)
            out->failed |= !SW_VEC_PUSH(&path, symbols->stacks.items[stack].code_frame);
        while (path.count > 0) {
            put_name(sw_code_frame_name(symbols, path.items[--path.count], &scratch), out);
            if (path.count > 0)
                sw_buffer_put_byte(out, ';');
        }
        sw_buffer_printf(out, " %" PRId64 "\n", value);
        out->failed |= scratch.failed;
    }
    SW_VEC_FREE(&path);
    sw_buffer_free(&scratch);
    return out->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}
