/* Bytes being read, with every read checked against the end. Failure is sticky: a read that does not fit gives 0 or
 * an empty slice and moves to the end, so read freely and check `failed` before relying on the values. */
#pragma once

#include <endian.h>

#include "base/slice.h"

typedef struct {
    const uint8_t *next;
    const uint8_t *end;
    bool failed;
} sw_cursor;

static inline sw_cursor sw_cursor_over(sw_slice bytes)
{
    const uint8_t *start = bytes.data ? bytes.data : (const uint8_t *)"";
    return (sw_cursor){.next = start, .end = start + bytes.size};
}

static inline size_t sw_cursor_left(const sw_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->next);
}

/* Returns 0, for use as the value that could not be read. */
static inline uint64_t sw_cursor_fail(sw_cursor *cursor)
{
    cursor->next = cursor->end;
    cursor->failed = true;
    return 0;
}

static inline uint8_t sw_cursor_byte(sw_cursor *cursor)
{
    return cursor->next < cursor->end ? *cursor->next++ : (uint8_t)sw_cursor_fail(cursor);
}

/* Unsigned LEB128 of at most ten bytes. */
static inline __attribute__((always_inline)) uint64_t sw_cursor_varint(sw_cursor *cursor)
{
    const uint8_t *next = cursor->next;
    if (__builtin_expect(next < cursor->end && *next < 0x80, 1)) {
        cursor->next = next + 1;
        return *next;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && next < cursor->end; shift += 7) {
        uint8_t byte = *next++;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            cursor->next = next;
            return value;
        }
    }
    return sw_cursor_fail(cursor);
}

/* The same, for numbers whose length is hard to foresee, such as ids: one or two bytes take no branch between them. */
static inline __attribute__((always_inline)) uint64_t sw_cursor_short_varint(sw_cursor *cursor)
{
    const uint8_t *next = cursor->next;
    if (__builtin_expect(cursor->end - next < 2 || (next[0] & next[1] & 0x80), 0))
        return sw_cursor_varint(cursor);
    uint64_t second_byte = next[0] >> 7;
    cursor->next = next + 1 + second_byte;
    return (next[0] & 0x7FU) | ((uint64_t)next[1] << 7 & (0 - second_byte));
}

static inline int64_t sw_unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}

static inline int64_t sw_cursor_signed(sw_cursor *cursor)
{
    return sw_unzigzag(sw_cursor_varint(cursor));
}

/* A varint that must be less than `bound`, such as an index. */
static inline uint64_t sw_cursor_below(sw_cursor *cursor, uint64_t bound)
{
    uint64_t value = sw_cursor_varint(cursor);
    return value < bound ? value : sw_cursor_fail(cursor);
}

/* The number of items that follow. Each takes a byte at least, so it is safe to allocate that many. */
static inline size_t sw_cursor_count(sw_cursor *cursor)
{
    uint64_t count = sw_cursor_varint(cursor);
    return count <= sw_cursor_left(cursor) ? count : sw_cursor_fail(cursor);
}

static inline sw_slice sw_cursor_bytes(sw_cursor *cursor, uint64_t size)
{
    if (size > sw_cursor_left(cursor))
        size = sw_cursor_fail(cursor);
    cursor->next += size;
    return sw_slice_of(cursor->next - size, size);
}

/* A size as a varint, then that many bytes. */
static inline sw_slice sw_cursor_sized(sw_cursor *cursor)
{
    return sw_cursor_bytes(cursor, sw_cursor_varint(cursor));
}

/* Little-endian. */
static inline uint64_t sw_cursor_fixed64(sw_cursor *cursor)
{
    uint64_t value = 0;
    sw_slice bytes = sw_cursor_bytes(cursor, sizeof value);
    if (bytes.size == sizeof value)
        memcpy(&value, bytes.data, sizeof value);
    return le64toh(value);
}
