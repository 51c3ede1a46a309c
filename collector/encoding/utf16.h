/* Text as Windows and minidumps write it. */
#pragma once

#include "base/buffer.h"

/* Appends the text as UTF-8, with U+FFFD for what is malformed. It ends at a NUL. */
void sw_utf16_decode(sw_slice bytes, bool big_endian, sw_buffer *out);
