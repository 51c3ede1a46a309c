/* A map from 64-bit numbers, such as a producer's ids, to 32-bit ids of our own. A zeroed map is empty. */
#pragma once

#include "base/hash_index.h"
#include "base/vec.h"

typedef struct {
    uint64_t key;
    uint32_t id;
} sw_id_map_entry;

typedef struct {
    SW_VEC(sw_id_map_entry) entries; /* in the order in which their keys were first set */
    sw_hash_index index;
} sw_id_map;

/* 0 if the key was never set. */
uint32_t sw_id_map_get(const sw_id_map *map, uint64_t key);

/* Replaces the key's id if it has one. False when memory runs out. */
bool sw_id_map_set(sw_id_map *map, uint64_t key, uint32_t id);

static inline size_t sw_id_map_count(const sw_id_map *map)
{
    return map->entries.count;
}

/* Entries are in the order in which their keys were first set. */
static inline sw_id_map_entry sw_id_map_at(const sw_id_map *map, size_t position)
{
    return map->entries.items[position];
}

void sw_id_map_free(sw_id_map *map);
