/* A builder's side of dictionaries: finds them in memory, else in the cache on its disk, else in the bucket. Any thread
 * may call these. */
#pragma once

#include "cluster/dictionary.h"
#include "cluster/object_cache.h"

typedef struct sw_dictionary_cache sw_dictionary_cache;

/* NULL when memory runs out. */
sw_dictionary_cache *sw_dictionary_cache_create(sw_bucket *bucket, sw_object_cache *objects);
/* It may be NULL. */
void sw_dictionary_cache_destroy(sw_dictionary_cache *cache);

/* Release it after use. SW_ERR_CORRUPT only if the bucket lacks it or has other bytes, and its listing agrees. */
sw_status sw_dictionary_cache_find(sw_dictionary_cache *cache, size_t shard, const sw_dictionary_name *name,
                                   sw_dictionary **found, sw_error *error);

/* Frees those whose hour is over. A backlog that still needs one loads it again. */
void sw_dictionary_cache_tidy(sw_dictionary_cache *cache);
