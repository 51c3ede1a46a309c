/* Bytes being written. Failure is sticky: write freely, then check `failed` once. A zeroed buffer is empty. */
#pragma once

#include "base/slice.h"

#define SW_VARINT_BYTES_MAX 10

typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed; /* memory ran out, and the content is incomplete */
} sw_buffer;

bool sw_buffer_grow(sw_buffer *buffer, size_t extra);

/* Makes room for `extra` bytes at data + size, for the caller to fill and count. */
static inline bool sw_buffer_reserve(sw_buffer *buffer, size_t extra)
{
    return (buffer->data && buffer->capacity - buffer->size >= extra) || sw_buffer_grow(buffer, extra);
}

static inline sw_slice sw_buffer_slice(const sw_buffer *buffer)
{
    return sw_slice_of(buffer->data, buffer->size);
}

/* Maps 0, -1, 1, -2... to 0, 1, 2, 3..., so that small numbers of either sign are short varints. */
static inline uint64_t sw_zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

/* Writes unsigned LEB128, and returns the byte after it. */
static inline uint8_t *sw_varint_write(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline void sw_buffer_put_varint(sw_buffer *buffer, uint64_t value)
{
    if (sw_buffer_reserve(buffer, SW_VARINT_BYTES_MAX))
        buffer->size = (size_t)(sw_varint_write(buffer->data + buffer->size, value) - buffer->data);
}

static inline void sw_buffer_put_signed(sw_buffer *buffer, int64_t value)
{
    sw_buffer_put_varint(buffer, sw_zigzag(value));
}

void sw_buffer_put(sw_buffer *buffer, sw_slice bytes);
void sw_buffer_put_byte(sw_buffer *buffer, uint8_t byte);
/* Little-endian. */
void sw_buffer_put_fixed64(sw_buffer *buffer, uint64_t value);
/* The size as a varint, then the bytes. */
void sw_buffer_put_sized(sw_buffer *buffer, sw_slice bytes);
void sw_buffer_printf(sw_buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The content as a C string, valid until the next write; NULL if the buffer has failed. */
const char *sw_buffer_text(sw_buffer *buffer);

/* Empties the buffer and forgets a failure, keeping its memory. */
void sw_buffer_clear(sw_buffer *buffer);
void sw_buffer_free(sw_buffer *buffer);
