#include "base/keyed_table.h"

bool sw_keyed_table_insert(sw_keyed_table_index *index, uint64_t key)
{
    if (!sw_hash_index_reserve(&index->slots) || !SW_VEC_PUSH(&index->keys, key))
        return false;
    uint32_t hash = (uint32_t)sw_hash_pair(key, 0);
    sw_slot *slot = sw_hash_index_first(&index->slots, hash);
    while (slot->id)
        slot = sw_hash_index_next(&index->slots, slot);
    sw_hash_index_fill(&index->slots, slot, hash, (uint32_t)index->keys.count);
    return true;
}

void sw_keyed_table_index_free(sw_keyed_table_index *index)
{
    SW_VEC_FREE(&index->keys);
    sw_hash_index_free(&index->slots);
}
