/* A bounded cache of the decoded parts of chunks. What is in use is never evicted; the rest goes, least recently used
 * first. Any thread may call it. */
#pragma once

#include <pthread.h>
#include <stddef.h>

/* The first member of whatever is cached. Its maker sets `bytes` and `destroy`. */
typedef struct sw_cached {
    size_t bytes;
    void (*destroy)(struct sw_cached *cached);
    size_t users;
    struct sw_cached **slot; /* where its owner finds it */
    struct sw_cached *older;
    struct sw_cached *newer;
} sw_cached;

typedef struct {
    pthread_mutex_t lock;
    size_t bytes;
    size_t bytes_max;
    sw_cached *oldest; /* of those not in use */
    sw_cached *newest;
} sw_cache;

/* What the slot holds, or NULL. Release it after use. */
sw_cached *sw_cache_find(sw_cache *cache, sw_cached **slot);

/* Puts `made` in the slot and returns it, or destroys it and returns what another thread put there meanwhile. */
sw_cached *sw_cache_keep(sw_cache *cache, sw_cached **slot, sw_cached *made);

/* Accepts NULL. */
void sw_cache_release(sw_cache *cache, sw_cached *cached);

/* The same, for what was needed only to make something else: it is the first to be evicted. */
void sw_cache_release_spent(sw_cache *cache, sw_cached *cached);

/* Destroys what the slot holds, which must not be in use. */
void sw_cache_forget(sw_cache *cache, sw_cached **slot);

/* Evicts all that is not in use. */
void sw_cache_empty(sw_cache *cache);

size_t sw_cache_bytes(sw_cache *cache);
