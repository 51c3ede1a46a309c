/* The scoped labels of a thread or lane, packed into words so that a record can carry a copy of them all.
 *
 * A label is a head word (its scope's number, its name, the size of its value) and then the value's bytes. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "instrument/names.h"

#define SW_LABEL_WORDS_MAX 64
#define SW_LABEL_VALUE_BYTES_MAX 128

/* One thread changes it, and that thread's signal handlers may read the first `count` words at any time. */
typedef struct {
    _Atomic uint32_t count;
    uint64_t words[SW_LABEL_WORDS_MAX];
} sw_labels;

typedef struct {
    const uint64_t *words;
    size_t count;
} sw_label_list;

typedef struct {
    sw_name name;
    const char *value; /* not terminated */
    size_t value_size;
} sw_label;

/* False if there is no room. */
bool sw_labels_push(sw_labels *labels, uint64_t scope, sw_name name, const char *value);

/* Removes the first label with that scope, if there is one, and all after it. */
void sw_labels_pop(sw_labels *labels, uint64_t scope);

static inline sw_label_list sw_labels_in_force(const sw_labels *labels)
{
    return (sw_label_list){labels->words, atomic_load_explicit(&labels->count, memory_order_acquire)};
}

/* Takes the outermost label off the list. False if it is empty. */
bool sw_label_list_take(sw_label_list *list, sw_label *label);
