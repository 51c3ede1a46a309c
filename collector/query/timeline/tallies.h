/* Maps from a 64-bit key to an entry, for adding rows up by name. A zeroed one is empty. */
#pragma once

#include "base/hash.h"
#include "base/hash_index.h"
#include "base/sum.h"
#include "base/vec.h"
#include "model/tables.h"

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

bool sw_keyed_table_insert(sw_keyed_table_index *index, uint64_t key, uint32_t hash);
void sw_keyed_table_index_free(sw_keyed_table_index *index);

/* Sets `found`, adding the key if it is new. False when memory runs out. */
static inline bool sw_keyed_table_find(sw_keyed_table_index *index, uint64_t key)
{
    uint32_t hash = (uint32_t)sw_hash_pair(key, 0);
    const sw_slot *slot = index->slots.count ? sw_hash_index_first(&index->slots, hash) : NULL;
    for (; slot && slot->id; slot = sw_hash_index_next(&index->slots, slot)) {
        if (index->keys.items[slot->id - 1] == key) {
            index->found = slot->id - 1;
            return true;
        }
    }
    return sw_keyed_table_insert(index, key, hash);
}

static inline uint64_t sw_keyed_table_pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

/* The sum of a measure that some rows may lack, and how many had it. */
typedef struct {
    sw_sum sum;
    int64_t count;
} sw_measure;

static inline void sw_measure_add(sw_measure *measure, int64_t value)
{
    measure->sum += sw_or_zero(value);
    measure->count += value != SW_ABSENT;
}

static inline void sw_measure_merge(sw_measure *into, const sw_measure *from)
{
    into->sum += from->sum;
    into->count += from->count;
}

/* The rows that have one name. The list's owner says what is summed, and which rows stand out. */
typedef struct {
    sw_slice name;
    sw_slice detail; /* a second part of the name, in some lists */
    sw_measure all;
    sw_measure notable;
    uint64_t stamp; /* lets a row that has the name twice count once */
} sw_share;

typedef SW_KEYED_TABLE(sw_share) sw_shares;

bool sw_shares_merge(sw_shares *into, const sw_shares *from);

/* Largest sum first, and largest count first. Ties go by name. */
void sw_shares_rank_by_sum(sw_shares *shares);
void sw_shares_rank_by_count(sw_shares *shares);
