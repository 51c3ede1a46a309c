#include "store/mirror.h"

#include "store/catalog.h"

typedef SW_VEC(sw_chunk *) chunk_list;

struct sw_mirror {
    sw_source source; /* first, so that its check finds the mirror */
    sw_chunk_store *chunks;
};

static sw_status check_readable(const sw_source *source, sw_error *error)
{
    if (!((const sw_mirror *)source)->chunks)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "this is a gateway, which only takes uploads; ask a querier");
    if (source->complete_until_ns == SW_ABSENT)
        return SW_FAIL(error, SW_ERR_BUSY, "the querier has not yet read every shard's manifest");
    return SW_OK;
}

sw_mirror *sw_mirror_create(sw_chunk_store *chunks, sw_blobs *blobs, size_t cache_bytes_max)
{
    sw_mirror *mirror = sw_alloc(1, sizeof *mirror);
    if (mirror) {
        *mirror =
            (sw_mirror){{.blobs = blobs, .complete_until_ns = SW_ABSENT, .check_readable = check_readable}, chunks};
        sw_catalog_init(&mirror->source.catalog, &(sw_store_options){.cache_bytes_max = cache_bytes_max});
    }
    return mirror;
}

void sw_mirror_destroy(sw_mirror *mirror)
{
    if (mirror)
        sw_catalog_free(&mirror->source.catalog);
    sw_free(mirror);
}

sw_source *sw_mirror_source(sw_mirror *mirror)
{
    return &mirror->source;
}

void sw_mirror_set_complete_until(sw_mirror *mirror, int64_t time_ns)
{
    mirror->source.complete_until_ns = time_ns;
}

void sw_mirror_set_reports_until(sw_mirror *mirror, int64_t time_ns)
{
    mirror->source.reports_until_ns = time_ns;
}

sw_status sw_mirror_add_removals(sw_mirror *mirror, sw_slice file, sw_error *error)
{
    return sw_removals_merge(&mirror->source.catalog.removals, file, error);
}

static size_t shard_of(const sw_chunk *chunk)
{
    return sw_shard_of_number(chunk->footer.facts.last_number);
}

/* Damage stays in the list, since snapshots borrow its texts. */
static sw_status note_damage(sw_partition *partition, const char *note, sw_error *error)
{
    sw_partition_lock(partition);
    bool noted = sw_damage_add(&partition->damaged, note) != NULL;
    sw_partition_unlock(partition);
    return noted ? SW_OK : SW_FAIL_MEMORY(error);
}

/* Only this thread changes the partition's chunks, so it reads them without the lock. `*next` is where in them to look
 * first, since chunks that stay keep their order. */
static sw_status add_chunk(sw_mirror *mirror, sw_partition *partition, size_t shard, const char *key, size_t *next,
                           chunk_list *chunks, sw_error *error)
{
    if (!SW_VEC_RESERVE(chunks, 1))
        return SW_FAIL_MEMORY(error);
    for (size_t at = *next; at < partition->chunks.count && shard_of(partition->chunks.items[at]) == shard; at++) {
        sw_chunk *known = partition->chunks.items[at];
        if (strcmp(known->name + sizeof SW_CHUNK_DIRECTORY, key) == 0) {
            atomic_fetch_add(&known->users, 1);
            chunks->items[chunks->count++] = known;
            *next = at + 1;
            return SW_OK;
        }
    }
    sw_chunk *chunk = NULL;
    sw_status status = sw_chunk_open(mirror->chunks, &mirror->source.catalog.shared.cache, key, &chunk, error);
    if (status == SW_OK && (shard_of(chunk) != shard || !sw_slice_equal(chunk->footer.tenant, partition->tenant) ||
                            !sw_slice_equal(chunk->footer.service, partition->service))) {
        sw_chunk_release(chunk);
        status = SW_FAIL(error, SW_ERR_CORRUPT, "it belongs elsewhere");
    }
    if (status == SW_OK)
        chunks->items[chunks->count++] = chunk;
    if (status != SW_ERR_CORRUPT && status != SW_ERR_NOT_FOUND)
        return status;
    sw_error note = *error;
    sw_error_locate(&note, SW_CHUNK_DIRECTORY "/%s", key);
    return note_damage(partition, note.detail, error);
}

static bool keep_others(const sw_partition *partition, size_t *at, size_t shard_end, chunk_list *chunks)
{
    for (; *at < partition->chunks.count && shard_of(partition->chunks.items[*at]) < shard_end; ++*at) {
        if (!SW_VEC_PUSH(chunks, partition->chunks.items[*at]))
            return false;
        atomic_fetch_add(&partition->chunks.items[*at]->users, 1);
    }
    return true;
}

static sw_status gather_chunks(sw_mirror *mirror, sw_partition *partition, size_t shard,
                               const sw_shard_partition *listed, chunk_list *chunks, sw_error *error)
{
    size_t at = 0;
    if (!keep_others(partition, &at, shard, chunks))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < listed->chunk_count; i++)
        SW_TRY(add_chunk(mirror, partition, shard, listed->chunks[i], &at, chunks, error));
    while (at < partition->chunks.count && shard_of(partition->chunks.items[at]) == shard)
        at++;
    return keep_others(partition, &at, SIZE_MAX, chunks) ? SW_OK : SW_FAIL_MEMORY(error);
}

static bool gather_tombstones(const sw_partition *partition, size_t shard, const sw_shard_partition *listed,
                              sw_number_set *deleted)
{
    bool gathered = sw_number_set_append(deleted, listed->deleted, listed->deleted_count);
    for (size_t i = 0; gathered && i < partition->deleted.count; i++) {
        sw_number_range range = partition->deleted.items[i];
        gathered = sw_shard_of_number(range.last) == shard || SW_VEC_PUSH(deleted, range);
    }
    sw_number_set_settle(deleted);
    return gathered;
}

/* Leaves in the arguments what the partition had. */
static void exchange(sw_partition *partition, chunk_list *chunks, sw_number_set *deleted)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < chunks->count; i++)
        bytes += chunks->items[i]->size;
    sw_partition_lock(partition);
    chunk_list old_chunks = {partition->chunks.items, partition->chunks.count, partition->chunks.capacity};
    sw_number_set old_deleted = partition->deleted;
    partition->chunks.items = chunks->items;
    partition->chunk_count = partition->chunks.count = chunks->count;
    sw_chunk_list_release(&partition->shared_chunks);
    partition->chunks.capacity = chunks->capacity;
    partition->chunk_bytes = bytes;
    partition->deleted = *deleted;
    if (chunks->count)
        partition->durable_number = partition->visible_number =
            chunks->items[chunks->count - 1]->footer.facts.last_number;
    sw_partition_unlock(partition);
    *chunks = old_chunks;
    *deleted = old_deleted;
}

sw_status sw_mirror_replace(sw_mirror *mirror, size_t shard, const sw_shard_partition *listed, sw_error *error)
{
    sw_partition *partition = sw_catalog_find_or_add(&mirror->source.catalog, listed->tenant, listed->service);
    if (!partition)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < listed->damaged_count; i++)
        SW_TRY(note_damage(partition, listed->damaged[i], error));
    chunk_list chunks = {0};
    sw_number_set deleted = {0};
    sw_status status = gather_chunks(mirror, partition, shard, listed, &chunks, error);
    if (status == SW_OK && !gather_tombstones(partition, shard, listed, &deleted))
        status = SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        exchange(partition, &chunks, &deleted);
    for (size_t i = 0; i < chunks.count; i++)
        sw_chunk_release(chunks.items[i]);
    SW_VEC_FREE(&chunks);
    SW_VEC_FREE(&deleted);
    return status;
}

static bool is_unlisted_and_empty(sw_partition *partition, void *context)
{
    (void)context;
    return partition->departing && partition->chunk_count == 0 && partition->damaged.count == 0;
}

sw_status sw_mirror_keep_only(sw_mirror *mirror, size_t shard, const sw_shard_partition *listed, size_t count,
                              sw_error *error)
{
    sw_catalog *catalog = &mirror->source.catalog;
    for (size_t i = 0; i < catalog->partitions.count; i++)
        catalog->partitions.items[i]->departing = true;
    for (size_t i = 0; i < count; i++)
        sw_catalog_find(catalog, listed[i].tenant, listed[i].service)->departing = false;
    bool any = false;
    for (size_t i = 0; i < catalog->partitions.count; i++) {
        sw_partition *partition = catalog->partitions.items[i];
        bool holds_some = false;
        for (size_t at = 0; partition->departing && at < partition->chunks.count; at++)
            holds_some |= shard_of(partition->chunks.items[at]) == shard;
        if (holds_some)
            SW_TRY(sw_mirror_replace(mirror, shard,
                                     &(sw_shard_partition){.tenant = partition->tenant, .service = partition->service},
                                     error));
        any |= is_unlisted_and_empty(partition, NULL);
    }
    if (any)
        sw_catalog_remove_if(catalog, is_unlisted_and_empty, NULL);
    return SW_OK;
}
