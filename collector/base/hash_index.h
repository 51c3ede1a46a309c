/* An open-addressed index from hashes to the ids of items that are kept elsewhere. A zeroed index is empty.
 *
 *     if (!sw_hash_index_reserve(index)) ...
 *     sw_slot *slot = sw_hash_index_first(index, hash);
 *     for (; slot->id; slot = sw_hash_index_next(index, slot))
 *         if (slot->hash == hash && same(items[slot->id], item)) return slot->id;
 *     sw_hash_index_fill(index, slot, hash, new_id);
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint32_t hash;
    uint32_t id; /* 0 in a free slot */
} sw_slot;

typedef struct {
    sw_slot *slots;
    size_t capacity; /* a power of two, or 0 */
    size_t count;
} sw_hash_index;

bool sw_hash_index_grow(sw_hash_index *index);
void sw_hash_index_free(sw_hash_index *index);

/* Makes room for one more id, which may move every slot. False when memory runs out. */
static inline bool sw_hash_index_reserve(sw_hash_index *index)
{
    return index->count < index->capacity / 8 * 5 || sw_hash_index_grow(index);
}

/* The index must have a capacity. */
static inline sw_slot *sw_hash_index_first(const sw_hash_index *index, uint32_t hash)
{
    return &index->slots[hash & (index->capacity - 1)];
}

static inline sw_slot *sw_hash_index_next(const sw_hash_index *index, const sw_slot *slot)
{
    return &index->slots[(size_t)(slot - index->slots + 1) & (index->capacity - 1)];
}

static inline void sw_hash_index_fill(sw_hash_index *index, sw_slot *slot, uint32_t hash, uint32_t id)
{
    *slot = (sw_slot){.hash = hash, .id = id};
    index->count++;
}
