/* Splits text into lines, and lines into words and numbers. */
#pragma once

#include "base/slice.h"

static inline bool sw_is_gap(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

static inline sw_slice sw_without_gaps(sw_slice text)
{
    while (text.size && sw_is_gap(text.data[0]))
        text = sw_slice_after(text, 1);
    while (text.size && sw_is_gap(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Takes the first line off the text. It may end in LF, CR LF or CR. */
static inline sw_slice sw_take_line(sw_slice *text)
{
    size_t size = 0;
    while (size < text->size && text->data[size] != '\n' && text->data[size] != '\r')
        size++;
    sw_slice line = sw_slice_of(text->data, size);
    *text = sw_slice_after(*text, size);
    *text = sw_slice_after(*text, sw_slice_starts_with(*text, "\r\n") ? 2 : text->size > 0);
    return sw_without_gaps(line);
}

/* Takes the first word, and the gap after it, off a line that starts with no gap. */
static inline sw_slice sw_take_word(sw_slice *line)
{
    size_t size = 0;
    while (size < line->size && !sw_is_gap(line->data[size]))
        size++;
    sw_slice word = sw_slice_of(line->data, size);
    *line = sw_without_gaps(sw_slice_after(*line, size));
    return word;
}

/* False if it has a control character or one that is not ASCII, such as a space that is none. */
static inline bool sw_word_is_plain(sw_slice word)
{
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] < '!' || word.data[i] > '~')
            return false;
    }
    return true;
}

/* True if the whole word is digits in base 10 or 16, and fits. */
static inline bool sw_word_to_number(sw_slice word, unsigned base, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < word.size; i++) {
        unsigned byte = word.data[i];
        unsigned digit = byte - '0' < 10 ? byte - '0' : (byte | 0x20) - 'a' < 6 ? (byte | 0x20) - 'a' + 10 : base;
        if (digit >= base || __builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit, number))
            return false;
    }
    return word.size > 0;
}
