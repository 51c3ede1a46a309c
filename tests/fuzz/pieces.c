/* Takes inputs apart, and frames them. */
#include "targets.h"

sw_slice fuzz_take_line(sw_slice *input)
{
    const uint8_t *end = memchr(input->data, '\n', input->size);
    sw_slice line = sw_slice_of(input->data, end ? (size_t)(end - input->data) : input->size);
    *input = sw_slice_after(*input, line.size + (end != NULL));
    return line;
}

uint8_t fuzz_take_byte(sw_slice *input)
{
    if (input->size == 0)
        return 0;
    uint8_t byte = input->data[0];
    *input = sw_slice_after(*input, 1);
    return byte;
}

sw_buffer fuzz_copy(sw_slice bytes)
{
    sw_buffer copy = {.data = sw_resize(NULL, bytes.size, 1), .size = bytes.size, .capacity = bytes.size};
    FUZZ_REQUIRE(copy.data);
    memcpy(copy.data, bytes.data, bytes.size);
    return copy;
}

/* One segment whose size takes eight bytes, then raw blocks: RFC 8878, section 3.1.1. */
void fuzz_put_frame(sw_slice content, sw_buffer *out)
{
    const size_t block_bytes_max = (size_t)128 << 10;
    sw_buffer_put(out, sw_text("\x28\xB5\x2F\xFD\xE0"));
    sw_buffer_put_fixed64(out, content.size);
    do {
        size_t size = SW_MIN(content.size, block_bytes_max);
        size_t header = size << 3 | (size == content.size);
        for (unsigned shift = 0; shift < 24; shift += 8)
            sw_buffer_put_byte(out, (uint8_t)(header >> shift));
        sw_buffer_put(out, sw_slice_of(content.data, size));
        content = sw_slice_after(content, size);
    } while (content.size);
}
