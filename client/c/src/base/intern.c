#include "base/intern.h"

#include <stdlib.h>
#include <string.h>

static uint32_t hash(const uint8_t *key, size_t size)
{
    uint64_t state = size;
    for (size_t at = 0; at < size; at += sizeof state) {
        uint64_t word = 0;
        /* Whole words only, the last overlapping the one before: a copy of varying size stalls the load after it. */
        if (size >= sizeof word)
            memcpy(&word, key + (size - at < sizeof word ? size - sizeof word : at), sizeof word);
        for (size_t byte = 0; size < sizeof word && byte < size; byte++)
            word = word << 8 | key[byte];
        state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        state ^= state >> 32;
    }
    return (uint32_t)(state * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

const void *sw_intern_key(const sw_intern_table *table, uint32_t number, size_t *size)
{
    const size_t *ends = table->ends.data;
    size_t start = number > 1 ? ends[number - 2] : 0;
    *size = ends[number - 1] - start;
    return (const char *)table->keys.data + start;
}

/* The slot that holds the key's number, or the empty one where it belongs. */
static uint32_t *slot_of(const sw_intern_table *table, const void *key, size_t size)
{
    for (uint32_t at = hash(key, size);; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot)
            return slot;
        size_t other_size;
        const void *other = sw_intern_key(table, *slot, &other_size);
        if (other_size == size && memcmp(other, key, size) == 0)
            return slot;
    }
}

static bool grow(sw_intern_table *table)
{
    uint32_t slot_count = table->slot_count ? 2 * table->slot_count : 64;
    uint32_t *slots = slot_count ? calloc(slot_count, sizeof *slots) : NULL;
    if (!slots)
        return false;
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    for (uint32_t number = 1; number <= table->count; number++) {
        size_t size;
        const void *key = sw_intern_key(table, number, &size);
        *slot_of(table, key, size) = number;
    }
    return true;
}

uint32_t sw_intern_find(const sw_intern_table *table, const void *key, size_t size)
{
    return table->count ? *slot_of(table, key, size) : 0;
}

uint32_t sw_intern(sw_intern_table *table, const void *key, size_t size)
{
    uint32_t number = sw_intern_find(table, key, size);
    if (number)
        return number;
    table->failed = table->failed || (table->count >= table->slot_count / 2 && !grow(table)) ||
                    !sw_bytes_append(&table->keys, key, size) ||
                    !sw_bytes_append(&table->ends, &table->keys.size, sizeof table->keys.size);
    if (table->failed)
        return 0;
    *slot_of(table, key, size) = table->count + 1;
    return ++table->count;
}

void sw_intern_free(sw_intern_table *table)
{
    sw_bytes_free(&table->keys);
    sw_bytes_free(&table->ends);
    free(table->slots);
    *table = (sw_intern_table){0};
}
