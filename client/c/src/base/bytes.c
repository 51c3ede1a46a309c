#include "base/bytes.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *sw_bytes_extend(sw_bytes *bytes, size_t size)
{
    if (bytes->failed)
        return NULL;
    if (!bytes->data || size > bytes->capacity - bytes->size) {
        size_t capacity = 2 * bytes->size + size + 64;
        void *grown = size < SIZE_MAX / 4 && bytes->size < SIZE_MAX / 4 ? realloc(bytes->data, capacity) : NULL;
        if (!grown) {
            bytes->failed = true;
            return NULL;
        }
        bytes->data = grown;
        bytes->capacity = capacity;
    }
    bytes->size += size;
    return (char *)bytes->data + bytes->size - size;
}

bool sw_bytes_append(sw_bytes *bytes, const void *data, size_t size)
{
    void *room = sw_bytes_extend(bytes, size);
    if (room && size)
        memcpy(room, data, size);
    return room != NULL;
}

void *sw_bytes_take(sw_bytes *bytes)
{
    void *trimmed = bytes->size ? realloc(bytes->data, bytes->size) : NULL;
    void *contents = trimmed ? trimmed : bytes->data;
    *bytes = (sw_bytes){0};
    return contents;
}

void sw_bytes_free(sw_bytes *bytes)
{
    free(bytes->data);
    *bytes = (sw_bytes){0};
}
