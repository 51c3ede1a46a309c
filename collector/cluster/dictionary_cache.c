#include "cluster/dictionary_cache.h"

#include <pthread.h>

/* Each counts as at least this much, which keeps the list short enough to search. */
#define COUNTED_BYTES_MIN ((size_t)128 << 10)

typedef struct {
    sw_identity digest;
    sw_dictionary *dictionary;
} kept_dictionary;

struct sw_dictionary_cache {
    sw_bucket *bucket;
    sw_object_cache *objects;
    pthread_mutex_t lock;
    SW_VEC(kept_dictionary) kept; /* the most recently used last */
    size_t bytes;
};

static size_t counted_bytes(const sw_dictionary *dictionary)
{
    return SW_MAX(sw_dictionary_bytes(dictionary), COUNTED_BYTES_MIN);
}

static kept_dictionary take_out(sw_dictionary_cache *cache, size_t position)
{
    kept_dictionary *items = cache->kept.items;
    kept_dictionary taken = items[position];
    memmove(items + position, items + position + 1, (--cache->kept.count - position) * sizeof *items);
    return taken;
}

static void evict(sw_dictionary_cache *cache, size_t position)
{
    sw_dictionary *dictionary = take_out(cache, position).dictionary;
    cache->bytes -= counted_bytes(dictionary);
    sw_dictionary_release(dictionary);
}

static sw_dictionary *recall(sw_dictionary_cache *cache, const sw_dictionary_name *name)
{
    sw_dictionary *found = NULL;
    pthread_mutex_lock(&cache->lock);
    for (size_t i = cache->kept.count; !found && i-- > 0;) {
        if (!sw_identity_equal(cache->kept.items[i].digest, name->digest) ||
            !sw_identity_equal(cache->kept.items[i].dictionary->name.service, name->service))
            continue;
        kept_dictionary used = take_out(cache, i);
        cache->kept.items[cache->kept.count++] = used;
        found = sw_dictionary_retain(used.dictionary);
    }
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static void keep(sw_dictionary_cache *cache, sw_dictionary *dictionary)
{
    pthread_mutex_lock(&cache->lock);
    if (SW_VEC_PUSH(&cache->kept, (kept_dictionary){dictionary->name.digest, dictionary}))
        cache->bytes += counted_bytes(sw_dictionary_retain(dictionary));
    while (cache->kept.count > 1 && cache->bytes > sw_share_bytes(SW_SHARE_DICTIONARY_CACHE))
        evict(cache, 0);
    pthread_mutex_unlock(&cache->lock);
}

static bool is_named(const sw_buffer *object, const sw_dictionary_name *name)
{
    return sw_identity_equal(sw_dictionary_digest(sw_buffer_slice(object)), name->digest);
}

static sw_status fetch(sw_dictionary_cache *cache, const char *key, const sw_dictionary_name *name, sw_buffer *object,
                       sw_error *error)
{
    if (sw_object_cache_recall(cache->objects, name->digest, (uint64_t)name->size, object) && is_named(object, name))
        return SW_OK;
    sw_status status = sw_bucket_get(cache->bucket, key, object, error);
    if (status == SW_OK && is_named(object, name)) {
        sw_object_cache_keep(cache->objects, name->digest, sw_buffer_slice(object));
        return SW_OK;
    }
    if (status != SW_OK && status != SW_ERR_NOT_FOUND)
        return status;
    SW_TRY(sw_bucket_confirm_loss(cache->bucket, key, status == SW_OK ? object->size : 0, error));
    return SW_FAIL(error, SW_ERR_CORRUPT, "its dictionary, %s, is %s", key,
                   status == SW_OK ? "damaged" : "not in the bucket");
}

sw_status sw_dictionary_cache_find(sw_dictionary_cache *cache, size_t shard, const sw_dictionary_name *name,
                                   sw_dictionary **found, sw_error *error)
{
    if ((*found = recall(cache, name)))
        return SW_OK;
    sw_buffer object = {0};
    sw_status status = fetch(cache, sw_dictionary_key(shard, name).text, name, &object, error);
    if (status == SW_OK)
        status = sw_dictionary_read(sw_buffer_slice(&object), *name, found, error);
    sw_buffer_free(&object);
    if (status == SW_OK)
        keep(cache, *found);
    return status;
}

void sw_dictionary_cache_tidy(sw_dictionary_cache *cache)
{
    int64_t now_s = sw_clock_now() / SW_SECOND;
    pthread_mutex_lock(&cache->lock);
    for (size_t i = cache->kept.count; i-- > 0;) {
        if (cache->kept.items[i].dictionary->name.expires_s < now_s)
            evict(cache, i);
    }
    pthread_mutex_unlock(&cache->lock);
}

sw_dictionary_cache *sw_dictionary_cache_create(sw_bucket *bucket, sw_object_cache *objects)
{
    sw_dictionary_cache *cache = sw_alloc(1, sizeof *cache);
    if (cache)
        *cache = (sw_dictionary_cache){.bucket = bucket, .objects = objects, .lock = PTHREAD_MUTEX_INITIALIZER};
    return cache;
}

void sw_dictionary_cache_destroy(sw_dictionary_cache *cache)
{
    if (!cache)
        return;
    while (cache->kept.count)
        evict(cache, cache->kept.count - 1);
    SW_VEC_FREE(&cache->kept);
    sw_free(cache);
}
