/* Names the addresses of other processes, from what they have told of their modules. Zeroed ones are empty. */
#pragma once

#include "record/batch.h"

/* The names in the files that were asked about most recently. Processes share them, so that each is read once. */
typedef struct {
    sw_bytes files;
    uint64_t use_count;
} sw_name_cache;

/* One process's modules. */
typedef struct {
    sw_bytes modules;
} sw_code_map;

/* Takes the `count` words of an sw_module_record, and ignores one that is not valid. What it overlaps is forgotten. */
void sw_code_map_add(sw_code_map *map, const uint64_t *words, size_t count);

/* See sw_batch_source. A file that is no longer at its path is looked for by way of `process_id`, unless that is 0. */
bool sw_code_map_locate(const sw_code_map *map, sw_name_cache *cache, pid_t process_id, uint64_t address,
                        sw_code_place *place);

void sw_code_map_free(sw_code_map *map);
void sw_name_cache_free(sw_name_cache *cache);
