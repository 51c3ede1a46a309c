#include "encoding/utf16.h"

#include <unistr.h>

#define CHARACTER_BYTES_MAX 4

void sw_utf16_decode(sw_slice bytes, bool big_endian, sw_buffer *out)
{
    while (bytes.size >= 2 && sw_buffer_reserve(out, CHARACTER_BYTES_MAX)) {
        uint16_t units[2];
        size_t count = SW_MIN(bytes.size / 2, SW_COUNT(units));
        for (size_t i = 0; i < count; i++)
            units[i] = (uint16_t)(bytes.data[2 * i + big_endian] | bytes.data[2 * i + !big_endian] << 8);
        ucs4_t character = 0;
        bytes = sw_slice_after(bytes, 2 * (size_t)u16_mbtouc(&character, units, count));
        if (character == 0)
            return;
        out->size += (size_t)u8_uctomb(out->data + out->size, character, CHARACTER_BYTES_MAX);
    }
}
