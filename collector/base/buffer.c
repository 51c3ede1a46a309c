#include "base/buffer.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/vec.h"

bool sw_buffer_grow(sw_buffer *buffer, size_t extra)
{
    if (buffer->failed)
        return false;
    buffer->data = sw_vec_grow(buffer->data, &buffer->capacity, buffer->size, SW_MAX(extra, 64), 1);
    buffer->failed = !buffer->data || buffer->capacity - buffer->size < extra;
    return !buffer->failed;
}

void sw_buffer_put(sw_buffer *buffer, sw_slice bytes)
{
    if (bytes.size == 0 || !sw_buffer_reserve(buffer, bytes.size))
        return;
    memcpy(buffer->data + buffer->size, bytes.data, bytes.size);
    buffer->size += bytes.size;
}

void sw_buffer_put_byte(sw_buffer *buffer, uint8_t byte)
{
    if (sw_buffer_reserve(buffer, 1))
        buffer->data[buffer->size++] = byte;
}

void sw_buffer_put_fixed64(sw_buffer *buffer, uint64_t value)
{
    uint64_t ordered = htole64(value);
    sw_buffer_put(buffer, sw_slice_of(&ordered, sizeof ordered));
}

void sw_buffer_put_sized(sw_buffer *buffer, sw_slice bytes)
{
    sw_buffer_put_varint(buffer, bytes.size);
    sw_buffer_put(buffer, bytes);
}

void sw_buffer_printf(sw_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size <= 0 || !sw_buffer_reserve(buffer, (size_t)size + 1))
        return;

    va_start(arguments, format);
    buffer->size += (size_t)vsnprintf((char *)buffer->data + buffer->size, (size_t)size + 1, format, arguments);
    va_end(arguments);
}

const char *sw_buffer_text(sw_buffer *buffer)
{
    if (buffer->failed || !sw_buffer_reserve(buffer, 1))
        return NULL;
    buffer->data[buffer->size] = '\0';
    return (const char *)buffer->data;
}

void sw_buffer_clear(sw_buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

void sw_buffer_free(sw_buffer *buffer)
{
    sw_free(buffer->data);
    *buffer = (sw_buffer){0};
}
