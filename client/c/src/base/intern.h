/* Numbers distinct keys from 1, in the order they first come. A zeroed table is empty. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

typedef struct {
    sw_bytes keys; /* end to end, so keys of one type form an array. A struct used as a key must have no padding */
    sw_bytes ends; /* size_t: where each key ends */
    uint32_t *slots;
    uint32_t slot_count;
    uint32_t count;
    bool failed; /* memory ran out at some time */
} sw_intern_table;

/* The key's number, or 0 when memory runs out. */
uint32_t sw_intern(sw_intern_table *table, const void *key, size_t size);

/* The key's number, or 0 if it is not there. */
uint32_t sw_intern_find(const sw_intern_table *table, const void *key, size_t size);

/* Valid until the table next grows. */
const void *sw_intern_key(const sw_intern_table *table, uint32_t number, size_t *size);

void sw_intern_free(sw_intern_table *table);
