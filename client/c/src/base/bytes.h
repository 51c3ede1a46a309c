/* A growing run of bytes, which also serves as an array of any one type. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *data;
    size_t size;
    size_t capacity;
    bool failed; /* memory ran out: this and all later appends were ignored, so one check at the end is enough */
} sw_bytes;

/* Adds `size` unset bytes and returns them, or NULL. */
void *sw_bytes_extend(sw_bytes *bytes, size_t size);

bool sw_bytes_append(sw_bytes *bytes, const void *data, size_t size);

/* Gives the contents, without spare capacity, to the caller to free, and leaves `bytes` empty. */
void *sw_bytes_take(sw_bytes *bytes);

void sw_bytes_free(sw_bytes *bytes);
