#include "base/cache.h"

#include <stdbool.h>

static void unlink_unused(sw_cache *cache, sw_cached *cached)
{
    *(cached->older ? &cached->older->newer : &cache->oldest) = cached->newer;
    *(cached->newer ? &cached->newer->older : &cache->newest) = cached->older;
}

static void evict(sw_cache *cache, sw_cached *cached)
{
    unlink_unused(cache, cached);
    cache->bytes -= cached->bytes;
    *cached->slot = NULL;
    cached->destroy(cached);
}

static void shrink_to(sw_cache *cache, size_t bytes)
{
    while (cache->bytes > bytes && cache->oldest)
        evict(cache, cache->oldest);
}

static sw_cached *use(sw_cache *cache, sw_cached *cached)
{
    if (cached && cached->users++ == 0)
        unlink_unused(cache, cached);
    return cached;
}

sw_cached *sw_cache_find(sw_cache *cache, sw_cached **slot)
{
    pthread_mutex_lock(&cache->lock);
    sw_cached *cached = use(cache, *slot);
    pthread_mutex_unlock(&cache->lock);
    return cached;
}

sw_cached *sw_cache_keep(sw_cache *cache, sw_cached **slot, sw_cached *made)
{
    pthread_mutex_lock(&cache->lock);
    sw_cached *earlier = use(cache, *slot);
    if (!earlier) {
        made->users = 1;
        made->slot = slot;
        *slot = made;
        cache->bytes += made->bytes;
        shrink_to(cache, cache->bytes_max);
    }
    pthread_mutex_unlock(&cache->lock);
    if (earlier)
        made->destroy(made);
    return earlier ? earlier : made;
}

static void release(sw_cache *cache, sw_cached *cached, bool is_spent)
{
    if (!cached)
        return;
    pthread_mutex_lock(&cache->lock);
    if (--cached->users == 0) {
        cached->older = is_spent ? NULL : cache->newest;
        cached->newer = is_spent ? cache->oldest : NULL;
        *(cached->older ? &cached->older->newer : &cache->oldest) = cached;
        *(cached->newer ? &cached->newer->older : &cache->newest) = cached;
        shrink_to(cache, cache->bytes_max);
    }
    pthread_mutex_unlock(&cache->lock);
}

void sw_cache_release(sw_cache *cache, sw_cached *cached)
{
    release(cache, cached, false);
}

void sw_cache_release_spent(sw_cache *cache, sw_cached *cached)
{
    release(cache, cached, true);
}

void sw_cache_forget(sw_cache *cache, sw_cached **slot)
{
    pthread_mutex_lock(&cache->lock);
    if (*slot)
        evict(cache, *slot);
    pthread_mutex_unlock(&cache->lock);
}

void sw_cache_empty(sw_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    shrink_to(cache, 0);
    pthread_mutex_unlock(&cache->lock);
}

size_t sw_cache_bytes(sw_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    size_t bytes = cache->bytes;
    pthread_mutex_unlock(&cache->lock);
    return bytes;
}
