#include "cluster/shared_blobs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "cluster/folder_usage.h"
#include "store/blobs/index.h"
#include "store/blobs/source.h"

#define MAGIC "SWSHARED"
#define VERSION 1
#define FOLDER "files/"
#define CHANGE_KEY FOLDER "changed"
/* For a writer that died between its change and the word of it. */
#define RELIST_INTERVAL (5 * SW_MINUTE)

typedef struct {
    sw_folder_usage usage;
    int64_t recount_due_ns;
} waiting_files;

typedef struct {
    sw_blobs source;
    uint64_t disk_bytes_max;
    sw_bucket *bucket;
    pthread_mutex_t refresh_lock; /* taken before `lock` */
    uint64_t change_seen;
    int64_t relist_due_ns;
    pthread_mutex_t lock;
    sw_blob_index index;
    waiting_files waiting[SW_BLOB_KINDS]; /* of the inbox and the pieces */
    _Atomic uint64_t asked_generation;
} shared_blobs;

static bool is_listed_here(sw_blob_kind kind)
{
    return kind == SW_BLOBS_SYMBOLS || kind == SW_BLOBS_SETTINGS;
}

sw_path sw_shared_blobs_folder(sw_blob_kind kind)
{
    return sw_path_make(FOLDER "%s/", sw_blob_kind_names[kind]);
}

static sw_path key_of(sw_blob_key key)
{
    return sw_path_make("%s%.*s/%s", sw_shared_blobs_folder(key.kind).text, (int)key.tenant.size, key.tenant.data,
                        key.name);
}

/* False for an object that is no blob. */
static bool parse_key(const char *object, sw_blob_kind kind, sw_blob_key *key)
{
    const char *tenant = object + strlen(sw_shared_blobs_folder(kind).text);
    const char *slash = strchrnul(tenant, '/');
    *key = (sw_blob_key){sw_slice_of(tenant, (size_t)(slash - tenant)), kind, slash + (*slash != '\0')};
    return sw_blob_name_is_valid(key->tenant) && sw_blob_name_is_valid(sw_text(key->name));
}

static uint64_t content_size(const sw_listed_object *object)
{
    return object->size - SW_MIN(object->size, SW_ENVELOPE_BYTES);
}

static int by_key(const void *key, const void *object)
{
    return strcmp(key, ((const sw_listed_object *)object)->key);
}

/* What has not changed is left alone, so that caches keyed by a generation stay. */
static bool adopt_listing(sw_blob_index *index, sw_blob_kind kind, const sw_bucket_listing *listing)
{
    for (size_t number = 0; number < index->tenants.keys.count; number++) {
        sw_slice tenant = index->tenants.keys.items[number];
        const sw_blob_group *known = sw_blob_index_group(index, tenant, kind);
        for (size_t at = known->entries.count; at-- > 0;) {
            sw_blob_key key = {tenant, kind, known->entries.items[at]->name};
            if (!listing->objects.count || !bsearch(key_of(key).text, listing->objects.items, listing->objects.count,
                                                    sizeof(sw_listed_object), by_key))
                sw_blob_index_remove(index, key);
        }
    }
    for (size_t i = 0; i < listing->objects.count; i++) {
        const sw_listed_object *object = &listing->objects.items[i];
        sw_blob_key key;
        if (!parse_key(object->key, kind, &key))
            continue;
        const sw_blob_entry *known = sw_blob_index_find(index, key);
        if (known && known->size == content_size(object) && known->arrival_ns == object->modified_ns)
            continue;
        sw_blob_entry *entry = sw_blob_index_prepare(
            index, key, &(sw_blob_header){.size = content_size(object), .arrival_ns = object->modified_ns});
        if (!entry)
            return false;
        sw_blob_index_commit(index, kind, entry);
    }
    return true;
}

static sw_status relist(shared_blobs *self, sw_blob_kind kind, sw_error *error)
{
    sw_bucket_listing listing = {0};
    sw_status status = sw_bucket_list(self->bucket, sw_shared_blobs_folder(kind).text, SIZE_MAX, &listing, error);
    pthread_mutex_lock(&self->lock);
    if (status == SW_OK && !adopt_listing(&self->index, kind, &listing))
        status = SW_FAIL_MEMORY(error);
    pthread_mutex_unlock(&self->lock);
    sw_bucket_listing_free(&listing);
    return status;
}

static sw_status refresh_locked(shared_blobs *self, sw_error *error)
{
    sw_buffer word = {0};
    sw_status status = sw_bucket_get(self->bucket, CHANGE_KEY, &word, error);
    uint64_t change = status == SW_OK ? sw_checksum(sw_buffer_slice(&word)) : 0;
    sw_buffer_free(&word);
    if (status != SW_OK && status != SW_ERR_NOT_FOUND)
        return status;
    if (change == self->change_seen && sw_clock_monotonic() < self->relist_due_ns)
        return SW_OK;
    SW_TRY(relist(self, SW_BLOBS_SYMBOLS, error));
    SW_TRY(relist(self, SW_BLOBS_SETTINGS, error));
    self->change_seen = change;
    self->relist_due_ns = sw_clock_monotonic() + RELIST_INTERVAL;
    return SW_OK;
}

sw_status sw_shared_blobs_refresh(sw_blobs *blobs, sw_error *error)
{
    shared_blobs *self = (shared_blobs *)blobs;
    pthread_mutex_lock(&self->refresh_lock);
    sw_status status = refresh_locked(self, error);
    pthread_mutex_unlock(&self->refresh_lock);
    return status;
}

static sw_status announce(shared_blobs *self, sw_blob_kind kind, sw_error *error)
{
    if (!is_listed_here(kind))
        return SW_OK;
    sw_identity word = sw_identity_random();
    SW_TRY(sw_bucket_put(self->bucket, CHANGE_KEY, sw_slice_of(&word, sizeof word), error));
    return sw_shared_blobs_refresh(&self->source, error);
}

static sw_status take_room(shared_blobs *self, sw_blob_key key, uint64_t size, sw_error *error)
{
    sw_status status = SW_OK;
    pthread_mutex_lock(&self->lock);
    if (key.kind == SW_BLOBS_SYMBOLS) {
        const sw_blob_group *own = sw_blob_index_group(&self->index, key.tenant, key.kind);
        status = sw_blob_check_room(key.kind, self->disk_bytes_max, self->index.bytes[key.kind], own ? own->bytes : 0,
                                    size, error);
    } else if (self->disk_bytes_max && (key.kind == SW_BLOBS_INBOX || key.kind == SW_BLOBS_PIECES)) {
        sw_folder_usage *usage = &self->waiting[key.kind].usage;
        status = sw_blob_check_room(key.kind, self->disk_bytes_max, usage->total_bytes,
                                    sw_folder_usage_of(usage, key.tenant), size, error);
        if (status == SW_OK && !sw_folder_usage_add(usage, key.tenant, size))
            status = SW_FAIL_MEMORY(error);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

sw_status sw_shared_blobs_recount(sw_blobs *blobs, const atomic_bool *stopping, sw_error *error)
{
    shared_blobs *self = (shared_blobs *)blobs;
    for (sw_blob_kind kind = 0; kind < SW_BLOB_KINDS; kind++) {
        waiting_files *waiting = &self->waiting[kind];
        int64_t began_ns = sw_clock_monotonic();
        pthread_mutex_lock(&self->lock);
        bool is_due = waiting->usage.total_bytes && began_ns >= waiting->recount_due_ns;
        pthread_mutex_unlock(&self->lock);
        if (!is_due)
            continue;
        sw_folder_usage counted = {0};
        sw_status status =
            sw_folder_usage_count(self->bucket, sw_shared_blobs_folder(kind).text, stopping, &counted, error);
        pthread_mutex_lock(&self->lock);
        sw_folder_usage_free(status == SW_OK ? &waiting->usage : &counted);
        if (status == SW_OK)
            waiting->usage = counted;
        pthread_mutex_unlock(&self->lock);
        SW_TRY(status);
        /* A long inbox takes at most a tenth of the thread's time. */
        waiting->recount_due_ns = began_ns + 10 * (sw_clock_monotonic() - began_ns);
    }
    return SW_OK;
}

static sw_status put(sw_blobs *blobs, sw_blob_key key, uint32_t owner, sw_slice content, bool *existed, sw_error *error)
{
    (void)owner; /* a listing could not tell it, so room is shared out only among tenants */
    shared_blobs *self = (shared_blobs *)blobs;
    sw_status room = take_room(self, key, content.size, error);
    if (room != SW_OK) {
        sw_error cause;
        sw_status found = existed ? sw_blobs_look_up(blobs, key, NULL, &cause) : SW_ERR_NOT_FOUND;
        if (existed)
            *existed = found == SW_OK;
        if (found == SW_OK || found == SW_ERR_NOT_FOUND)
            return found == SW_OK ? SW_OK : room;
        return SW_FAIL(error, found, "%s", cause.detail);
    }
    sw_buffer bytes = {0};
    sw_envelope_wrap(MAGIC, VERSION, content, &bytes);
    sw_status status = bytes.failed ? SW_FAIL_MEMORY(error)
                                    : (existed ? sw_bucket_put_new : sw_bucket_put)(self->bucket, key_of(key).text,
                                                                                    sw_buffer_slice(&bytes), error);
    sw_buffer_free(&bytes);
    /* One that existed is announced too, since its writer may have died before it could. */
    if (!existed || !(*existed = status == SW_ERR_CONFLICT))
        SW_TRY(status);
    return announce(self, key.kind, error);
}

static sw_status get(sw_blobs *blobs, sw_blob_key key, sw_buffer *content, sw_error *error)
{
    sw_status status = sw_bucket_get(((shared_blobs *)blobs)->bucket, key_of(key).text, content, error);
    sw_slice inside = {0};
    if (status == SW_OK &&
        (status = sw_envelope_unwrap(sw_buffer_slice(content), MAGIC, VERSION, &inside, error)) != SW_OK)
        sw_error_locate(error, "%s", key_of(key).text);
    content->size = status == SW_OK ? inside.size : 0;
    if (content->size)
        memmove(content->data, inside.data, inside.size);
    /* Whoever removed it may have added its successor. */
    if (status == SW_ERR_NOT_FOUND && key.kind == SW_BLOBS_SETTINGS)
        SW_TRY(sw_shared_blobs_refresh(blobs, error));
    return status == SW_ERR_NOT_FOUND ? sw_blob_refuse_missing(key, error) : status;
}

static sw_status list_some(shared_blobs *self, sw_blob_key prefix, size_t count_max, sw_blob_list *list,
                           sw_error *error)
{
    if (is_listed_here(prefix.kind)) {
        pthread_mutex_lock(&self->lock);
        bool listed = sw_blob_index_list(&self->index, prefix, count_max, list);
        pthread_mutex_unlock(&self->lock);
        return listed ? SW_OK : SW_FAIL_MEMORY(error);
    }
    sw_bucket_listing listing = {0};
    sw_status status = sw_bucket_list(self->bucket, key_of(prefix).text, count_max, &listing, error);
    for (size_t i = 0; status == SW_OK && i < listing.objects.count; i++) {
        const sw_listed_object *object = &listing.objects.items[i];
        sw_blob_info info = {.size = content_size(object), .arrival_ns = object->modified_ns};
        sw_blob_key key;
        if (parse_key(object->key, prefix.kind, &key) && snprintf(info.name, sizeof info.name, "%s", key.name) &&
            !SW_VEC_PUSH(list, info))
            status = SW_FAIL_MEMORY(error);
    }
    sw_bucket_listing_free(&listing);
    return status;
}

static sw_status list_all(sw_blobs *blobs, sw_blob_key prefix, sw_blob_list *list, sw_error *error)
{
    return list_some((shared_blobs *)blobs, prefix, SIZE_MAX, list, error);
}

/* For the kinds that are listed here it allocates nothing, so it cannot fail. */
static sw_status look_up(sw_blobs *blobs, sw_blob_key key, sw_blob_info *info, sw_error *error)
{
    shared_blobs *self = (shared_blobs *)blobs;
    if (is_listed_here(key.kind)) {
        pthread_mutex_lock(&self->lock);
        const sw_blob_entry *entry = sw_blob_index_find(&self->index, key);
        if (entry)
            sw_blob_entry_describe(entry, info);
        pthread_mutex_unlock(&self->lock);
        return entry ? SW_OK : SW_ERR_NOT_FOUND;
    }
    sw_blob_list first = {0};
    sw_status status = list_some(self, key, 1, &first, error);
    if (status == SW_OK && first.count && strcmp(first.items[0].name, key.name) == 0)
        *info = first.items[0];
    else if (status == SW_OK)
        status = SW_ERR_NOT_FOUND;
    SW_VEC_FREE(&first);
    return status;
}

static sw_status remove_blob(sw_blobs *blobs, sw_blob_key key, sw_error *error)
{
    shared_blobs *self = (shared_blobs *)blobs;
    if (is_listed_here(key.kind) && !sw_blobs_find(blobs, key, NULL))
        return sw_blob_refuse_missing(key, error);
    SW_TRY(sw_bucket_remove(self->bucket, key_of(key).text, error));
    return announce(self, key.kind, error);
}

static sw_status move(sw_blobs *blobs, sw_blob_key key, sw_blob_kind to, sw_error *error)
{
    sw_buffer content = {0};
    sw_status status = get(blobs, key, &content, error);
    if (status == SW_OK)
        status = put(blobs, (sw_blob_key){key.tenant, to, key.name}, 0, sw_buffer_slice(&content), NULL, error);
    sw_buffer_free(&content);
    return status == SW_OK ? remove_blob(blobs, key, error) : status;
}

static sw_status list_tenants(sw_blobs *blobs, sw_blob_kind kind, sw_key_set *tenants, sw_error *error)
{
    shared_blobs *self = (shared_blobs *)blobs;
    if (is_listed_here(kind)) {
        pthread_mutex_lock(&self->lock);
        bool listed = sw_blob_index_list_tenants(&self->index, kind, tenants);
        pthread_mutex_unlock(&self->lock);
        return listed ? SW_OK : SW_FAIL_MEMORY(error);
    }
    sw_bucket_listing listing = {0};
    sw_status status = sw_bucket_list(self->bucket, sw_shared_blobs_folder(kind).text, SIZE_MAX, &listing, error);
    for (size_t i = 0; status == SW_OK && i < listing.objects.count; i++) {
        sw_blob_key key;
        if (parse_key(listing.objects.items[i].key, kind, &key) && sw_key_set_add(tenants, key.tenant) == SW_NO_KEY)
            status = SW_FAIL_MEMORY(error);
    }
    sw_bucket_listing_free(&listing);
    return status;
}

/* Files of a kind that is not listed here may have changed at any time. */
static uint64_t generation(sw_blobs *blobs, sw_slice tenant, sw_blob_kind kind)
{
    shared_blobs *self = (shared_blobs *)blobs;
    if (!is_listed_here(kind))
        return UINT64_MAX - self->asked_generation++;
    pthread_mutex_lock(&self->lock);
    const sw_blob_group *known = sw_blob_index_group(&self->index, tenant, kind);
    uint64_t number = known ? known->generation : 0;
    pthread_mutex_unlock(&self->lock);
    return number;
}

sw_status sw_shared_blobs_open(sw_bucket *bucket, uint64_t disk_bytes_max, sw_blobs **opened, sw_error *error)
{
    shared_blobs *self = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (shared_blobs){.source = {put, get, look_up, move, remove_blob, list_all, list_tenants, generation, NULL},
                           .disk_bytes_max = disk_bytes_max,
                           .bucket = bucket,
                           .refresh_lock = PTHREAD_MUTEX_INITIALIZER,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    sw_status status = sw_shared_blobs_refresh(&self->source, error);
    if (status == SW_OK)
        *opened = &self->source;
    else
        sw_shared_blobs_close(&self->source);
    return status;
}

void sw_shared_blobs_close(sw_blobs *blobs)
{
    shared_blobs *self = (shared_blobs *)blobs;
    if (!self)
        return;
    sw_blob_index_free(&self->index);
    for (sw_blob_kind kind = 0; kind < SW_BLOB_KINDS; kind++)
        sw_folder_usage_free(&self->waiting[kind].usage);
    sw_free(self);
}
