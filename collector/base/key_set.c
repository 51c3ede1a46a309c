#include "base/key_set.h"

#include "base/hash.h"

/* The key's slot, or the free one where it belongs. */
static sw_slot *probe(const sw_key_set *set, sw_slice key, uint32_t hash)
{
    sw_slot *slot = sw_hash_index_first(&set->index, hash);
    while (slot->id && !(slot->hash == hash && sw_slice_equal(set->keys.items[slot->id - 1], key)))
        slot = sw_hash_index_next(&set->index, slot);
    return slot;
}

size_t sw_key_set_add(sw_key_set *set, sw_slice key)
{
    if (!sw_hash_index_reserve(&set->index))
        return SW_NO_KEY;
    uint32_t hash = sw_hash_bytes(key);
    sw_slot *slot = probe(set, key, hash);
    if (!slot->id) {
        sw_slice copy = sw_arena_copy(&set->bytes, key);
        if (!copy.data || !SW_VEC_PUSH(&set->keys, copy))
            return SW_NO_KEY;
        sw_hash_index_fill(&set->index, slot, hash, (uint32_t)set->keys.count);
    }
    return slot->id - 1;
}

size_t sw_key_set_find(const sw_key_set *set, sw_slice key)
{
    uint32_t id = set->keys.count ? probe(set, key, sw_hash_bytes(key))->id : 0;
    return id ? id - 1 : SW_NO_KEY;
}

void sw_key_set_free(sw_key_set *set)
{
    SW_VEC_FREE(&set->keys);
    sw_hash_index_free(&set->index);
    sw_arena_free(&set->bytes);
}
