/* Everything that is stored or sent as text is valid UTF-8 without NULs. */
#pragma once

#include <stdarg.h>

#include "base/slice.h"

bool sw_utf8_is_clean(sw_slice text);

/* Copies `text`, writing U+FFFD for each NUL and malformed sequence, and stopping between characters when `capacity`
 * bytes are used. Three times the text's size is always enough. Returns the size written. */
size_t sw_utf8_repair(sw_slice text, uint8_t *out, size_t capacity);

/* vsnprintf for messages of up to 1 KiB that may quote foreign bytes. */
void sw_utf8_format(char *out, size_t capacity, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
