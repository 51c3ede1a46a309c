#include "base/id_map.h"

#include "base/hash.h"

static uint32_t hash_of(uint64_t key)
{
    return (uint32_t)sw_hash_pair(key, 0);
}

/* The key's slot, or the free one where it belongs. */
static sw_slot *find(const sw_id_map *map, uint64_t key)
{
    uint32_t hash = hash_of(key);
    sw_slot *slot = sw_hash_index_first(&map->index, hash);
    while (slot->id && (slot->hash != hash || map->entries.items[slot->id - 1].key != key))
        slot = sw_hash_index_next(&map->index, slot);
    return slot;
}

uint32_t sw_id_map_get(const sw_id_map *map, uint64_t key)
{
    if (map->entries.count == 0)
        return 0;
    const sw_slot *slot = find(map, key);
    return slot->id ? map->entries.items[slot->id - 1].id : 0;
}

bool sw_id_map_set(sw_id_map *map, uint64_t key, uint32_t id)
{
    if (!sw_hash_index_reserve(&map->index))
        return false;
    sw_slot *slot = find(map, key);
    if (slot->id) {
        map->entries.items[slot->id - 1].id = id;
        return true;
    }
    if (!SW_VEC_PUSH(&map->entries, (sw_id_map_entry){.key = key, .id = id}))
        return false;
    sw_hash_index_fill(&map->index, slot, hash_of(key), (uint32_t)map->entries.count);
    return true;
}

void sw_id_map_free(sw_id_map *map)
{
    SW_VEC_FREE(&map->entries);
    sw_hash_index_free(&map->index);
}
