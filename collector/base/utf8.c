#include "base/utf8.h"

#include <stdio.h>
#include <unistr.h>

/* Nearly every name is ASCII, and an upload has thousands: check eight bytes at a time. */
static bool is_plain_ascii(sw_slice text)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t suspects = 0;
    uint64_t word = ones;
    if (text.size < sizeof word) {
        for (size_t i = 0; i < text.size; i++)
            word = word << 8 | text.data[i];
    } else {
        for (size_t i = 0; i + sizeof word < text.size; i += sizeof word) {
            memcpy(&word, text.data + i, sizeof word);
            suspects |= word | (word - ones);
        }
        memcpy(&word, text.data + text.size - sizeof word, sizeof word);
    }
    return ((suspects | word | (word - ones)) & ones << 7) == 0;
}

bool sw_utf8_is_clean(sw_slice text)
{
    return is_plain_ascii(text) || (!memchr(text.data, 0, text.size) && !u8_check(text.data, text.size));
}

size_t sw_utf8_repair(sw_slice text, uint8_t *out, size_t capacity)
{
    size_t written = 0;
    while (text.size > 0) {
        ucs4_t character = 0;
        text = sw_slice_after(text, (size_t)u8_mbtouc(&character, text.data, text.size));
        int size = u8_uctomb(out + written, character ? character : 0xFFFD, (int)SW_MIN(capacity - written, 4));
        if (size < 0)
            break;
        written += (size_t)size;
    }
    return written;
}

void sw_utf8_format(char *out, size_t capacity, const char *format, va_list arguments)
{
    char raw[1028];
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    out[sw_utf8_repair(sw_text(raw), (uint8_t *)out, capacity - 1)] = '\0';
}
