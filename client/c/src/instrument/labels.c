#include "instrument/labels.h"

#include <string.h>

#define NAME_SHIFT 8
#define SCOPE_SHIFT 24

static size_t words_of(uint64_t head)
{
    return 1 + ((uint8_t)head + sizeof head - 1) / sizeof head;
}

bool sw_labels_push(sw_labels *labels, uint64_t scope, sw_name name, const char *value)
{
    size_t size = sw_text_kept_size(value, SW_LABEL_VALUE_BYTES_MAX);
    uint64_t head = scope << SCOPE_SHIFT | (uint64_t)name << NAME_SHIFT | size;
    size_t start = labels->count;
    size_t end = start + words_of(head);
    if (end > SW_LABEL_WORDS_MAX)
        return false;
    labels->words[start] = head;
    memcpy(labels->words + start + 1, value, size);
    atomic_store_explicit(&labels->count, (uint32_t)end, memory_order_release);
    return true;
}

void sw_labels_pop(sw_labels *labels, uint64_t scope)
{
    for (size_t at = 0; at < labels->count; at += words_of(labels->words[at])) {
        if (labels->words[at] >> SCOPE_SHIFT == scope << SCOPE_SHIFT >> SCOPE_SHIFT)
            atomic_store_explicit(&labels->count, (uint32_t)at, memory_order_release);
    }
}

bool sw_label_list_take(sw_label_list *list, sw_label *label)
{
    if (!list->count)
        return false;
    uint64_t head = list->words[0];
    *label = (sw_label){(sw_name)(head >> NAME_SHIFT), (const char *)(list->words + 1), (uint8_t)head};
    list->words += words_of(head);
    list->count -= words_of(head);
    return true;
}
