/* The keyed table from 64-bit numbers, such as a producer's ids, to 32-bit ids of our own. A zeroed map is empty. */
#pragma once

#include "base/keyed_table.h"

typedef SW_KEYED_TABLE(uint32_t) sw_id_map;

typedef struct {
    uint64_t key;
    uint32_t id;
} sw_id_map_entry;

/* 0 if the key was never set. */
static inline uint32_t sw_id_map_get(const sw_id_map *map, uint64_t key)
{
    uint32_t number = map->items ? sw_keyed_table_probe(&map->index, key) : 0;
    return number ? map->items[number - 1] : 0;
}

/* Replaces the key's id if it has one. False when memory runs out, with the map unchanged. */
static inline bool sw_id_map_set(sw_id_map *map, uint64_t key, uint32_t id)
{
    if (!SW_VEC_RESERVE(map, 1) || !sw_keyed_table_find(&map->index, key))
        return false;
    map->items[map->index.found] = id;
    map->count = map->index.keys.count;
    return true;
}

static inline size_t sw_id_map_count(const sw_id_map *map)
{
    return map->count;
}

/* Entries are in the order in which their keys were first set. */
static inline sw_id_map_entry sw_id_map_at(const sw_id_map *map, size_t position)
{
    return (sw_id_map_entry){.key = map->index.keys.items[position], .id = map->items[position]};
}

static inline void sw_id_map_free(sw_id_map *map)
{
    SW_KEYED_TABLE_FREE(map);
}
