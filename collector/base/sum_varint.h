/* A sum in as few bytes as it needs, and at most twice SW_VARINT_BYTES_MAX. For memory only: it is not stored. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/sum.h"

static inline uint8_t *sw_sum_write(uint8_t *out, sw_sum sum)
{
    unsigned __int128 bits = (unsigned __int128)(sum < 0 ? -sum : sum) << 1 | (sum < 0);
    for (; bits > UINT64_MAX; bits >>= 7)
        *out++ = (uint8_t)(bits | 0x80);
    return sw_varint_write(out, (uint64_t)bits);
}

static inline sw_sum sw_sum_take(sw_cursor *in)
{
    unsigned __int128 bits = 0;
    uint8_t byte = 0x80;
    for (int shift = 0; byte & 0x80; shift += 7) {
        byte = sw_cursor_byte(in);
        bits |= (unsigned __int128)(byte & 0x7f) << shift;
    }
    return bits & 1 ? -(sw_sum)(bits >> 1) : (sw_sum)(bits >> 1);
}
