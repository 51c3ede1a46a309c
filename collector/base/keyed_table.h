/* Maps from a 64-bit key to an entry of any type, in the order in which the keys came. A zeroed one is empty. */
#pragma once

#include "base/hash.h"
#include "base/hash_index.h"
#include "base/vec.h"

/* On its own, it is a set of keys. */
typedef struct {
    SW_VEC(uint64_t) keys;
    sw_hash_index slots;
    size_t found; /* the position of the key last looked up */
} sw_keyed_table_index;

/* NOLINTBEGIN(bugprone-macro-parentheses): this takes a type. */
/* An SW_VEC whose items are in the order of `index.keys`. Once they are sorted, it can no longer be looked up. */
#define SW_KEYED_TABLE(type)        \
    struct {                        \
        type *items;                \
        size_t count;               \
        size_t capacity;            \
        sw_keyed_table_index index; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* The key's entry, zeroed if it is new, and valid until the next lookup. NULL when memory runs out. */
#define SW_KEYED_TABLE_AT(table, key)                                                                \
    (sw_keyed_table_find(&(table)->index, (key)) && SW_VEC_EXTEND((table), (table)->index.found + 1) \
         ? &(table)->items[(table)->index.found]                                                     \
         : NULL)

#define SW_KEYED_TABLE_FREE(table) (SW_VEC_FREE(table), sw_keyed_table_index_free(&(table)->index))

bool sw_keyed_table_insert(sw_keyed_table_index *index, uint64_t key);
void sw_keyed_table_index_free(sw_keyed_table_index *index);

/* The key's position plus 1, or 0 if it was never added. */
static inline uint32_t sw_keyed_table_probe(const sw_keyed_table_index *index, uint64_t key)
{
    if (index->slots.count == 0)
        return 0;
    uint32_t hash = (uint32_t)sw_hash_pair(key, 0);
    const sw_slot *slot = sw_hash_index_first(&index->slots, hash);
    while (slot->id && (slot->hash != hash || index->keys.items[slot->id - 1] != key))
        slot = sw_hash_index_next(&index->slots, slot);
    return slot->id;
}

/* Starts to load the memory in which the key would be looked for. */
static inline void sw_keyed_table_prefetch(const sw_keyed_table_index *index, uint64_t key)
{
    if (index->slots.count)
        __builtin_prefetch(sw_hash_index_first(&index->slots, (uint32_t)sw_hash_pair(key, 0)));
}

/* Sets `found`, adding the key if it is new. False when memory runs out. */
static inline bool sw_keyed_table_find(sw_keyed_table_index *index, uint64_t key)
{
    uint32_t number = sw_keyed_table_probe(index, key);
    index->found = number ? number - 1 : index->keys.count;
    return number || sw_keyed_table_insert(index, key);
}

static inline uint64_t sw_keyed_table_pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}
