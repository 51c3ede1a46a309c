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

static kept_dictionary take_out(sw_dictionary_cache *self, size_t position)
{
    kept_dictionary *items = self->kept.items;
    kept_dictionary taken = items[position];
    memmove(items + position, items + position + 1, (--self->kept.count - position) * sizeof *items);
    return taken;
}

static void evict(sw_dictionary_cache *self, size_t position)
{
    sw_dictionary *dictionary = take_out(self, position).dictionary;
    self->bytes -= counted_bytes(dictionary);
    sw_dictionary_release(dictionary);
}

static sw_dictionary *recall(sw_dictionary_cache *self, const sw_dictionary_name *name)
{
    sw_dictionary *found = NULL;
    pthread_mutex_lock(&self->lock);
    for (size_t i = self->kept.count; !found && i-- > 0;) {
        if (!sw_identity_equal(self->kept.items[i].digest, name->digest) ||
            !sw_identity_equal(self->kept.items[i].dictionary->name.service, name->service))
            continue;
        kept_dictionary used = take_out(self, i);
        self->kept.items[self->kept.count++] = used;
        found = sw_dictionary_retain(used.dictionary);
    }
    pthread_mutex_unlock(&self->lock);
    return found;
}

static void keep(sw_dictionary_cache *self, sw_dictionary *dictionary)
{
    pthread_mutex_lock(&self->lock);
    if (SW_VEC_PUSH(&self->kept, (kept_dictionary){dictionary->name.digest, dictionary}))
        self->bytes += counted_bytes(sw_dictionary_retain(dictionary));
    while (self->kept.count > 1 && self->bytes > sw_share_bytes(SW_SHARE_DICTIONARY_CACHE))
        evict(self, 0);
    pthread_mutex_unlock(&self->lock);
}

static bool is_named(const sw_buffer *object, const sw_dictionary_name *name)
{
    return sw_identity_equal(sw_dictionary_digest(sw_buffer_slice(object)), name->digest);
}

static sw_status fetch(sw_dictionary_cache *self, const char *key, const sw_dictionary_name *name, sw_buffer *object,
                       sw_error *error)
{
    if (sw_object_cache_recall(self->objects, name->digest, (uint64_t)name->size, object) && is_named(object, name))
        return SW_OK;
    sw_status status = sw_bucket_get(self->bucket, key, object, error);
    if (status == SW_ERR_NOT_FOUND)
        return SW_FAIL(error, SW_ERR_CORRUPT, "its dictionary, %s, is not in the bucket", key);
    SW_TRY(status);
    if (!is_named(object, name))
        return SW_FAIL(error, SW_ERR_CORRUPT, "its dictionary, %s, is damaged", key);
    sw_object_cache_keep(self->objects, name->digest, sw_buffer_slice(object));
    return SW_OK;
}

sw_status sw_dictionary_cache_find(sw_dictionary_cache *self, size_t shard, const sw_dictionary_name *name,
                                   sw_dictionary **found, sw_error *error)
{
    if ((*found = recall(self, name)))
        return SW_OK;
    sw_buffer object = {0};
    sw_status status = fetch(self, sw_dictionary_key(shard, name).text, name, &object, error);
    if (status == SW_OK)
        status = sw_dictionary_read(sw_buffer_slice(&object), *name, false, found, error);
    sw_buffer_free(&object);
    if (status == SW_OK)
        keep(self, *found);
    return status;
}

void sw_dictionary_cache_tidy(sw_dictionary_cache *self)
{
    int64_t now_s = sw_clock_now() / SW_SECOND;
    pthread_mutex_lock(&self->lock);
    for (size_t i = self->kept.count; i-- > 0;) {
        if (self->kept.items[i].dictionary->name.expires_s < now_s)
            evict(self, i);
    }
    pthread_mutex_unlock(&self->lock);
}

sw_dictionary_cache *sw_dictionary_cache_create(sw_bucket *bucket, sw_object_cache *objects)
{
    sw_dictionary_cache *self = sw_alloc(1, sizeof *self);
    if (self)
        *self = (sw_dictionary_cache){.bucket = bucket, .objects = objects, .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void sw_dictionary_cache_destroy(sw_dictionary_cache *self)
{
    if (!self)
        return;
    while (self->kept.count)
        evict(self, self->kept.count - 1);
    SW_VEC_FREE(&self->kept);
    sw_free(self);
}
