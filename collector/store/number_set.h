/* A set of upload numbers, as sorted ranges that do not touch. A zeroed one is empty. Tombstones are such a set. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vec.h"

typedef struct {
    int64_t first;
    int64_t last;
} sw_number_range;

typedef SW_VEC(sw_number_range) sw_number_set;

bool sw_number_set_overlaps(const sw_number_set *set, int64_t first, int64_t last);

/* These return false when memory runs out. */

/* Appends the ranges to `set`, in any order; sw_number_set_settle must follow unless `set` was empty and they come
 * from another set. */
bool sw_number_set_append(sw_number_set *set, const sw_number_range *ranges, size_t count);
void sw_number_set_settle(sw_number_set *set);

/* Appends to the empty `out` the members of `set` that are not both in `gone` and within `span`. */
bool sw_number_set_subtract(const sw_number_set *set, const sw_number_set *gone, sw_number_range span,
                            sw_number_set *out);

void sw_number_set_write(const sw_number_set *set, sw_buffer *out);
bool sw_number_set_read(sw_cursor *in, sw_number_set *set);
