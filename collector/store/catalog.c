#include "store/catalog.h"

#define WALKS_WAIT_NS (50 * SW_MILLISECOND)

void sw_catalog_init(sw_catalog *catalog, const sw_store_options *options)
{
    *catalog =
        (sw_catalog){.shared = {.options = *options,
                                .cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .bytes_max = options->cache_bytes_max}},
                     .number_base = options->shard.number_base,
                     .walks = PTHREAD_RWLOCK_INITIALIZER,
                     .removals.lock = PTHREAD_MUTEX_INITIALIZER,
                     .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
}

void sw_catalog_free(sw_catalog *catalog)
{
    sw_blob_directory_close(catalog->shared.blobs);
    for (size_t i = 0; i < catalog->partitions.count; i++)
        sw_partition_destroy(catalog->partitions.items[i]);
    SW_VEC_FREE(&catalog->partitions);
    sw_key_set_free(&catalog->keys);
    sw_damage_list_free(&catalog->damaged);
    sw_removed_table_free(&catalog->removals.table);
    if (catalog->shared.objects)
        catalog->shared.objects->close(catalog->shared.objects);
}

static sw_identity key_of(sw_slice tenant, sw_slice service)
{
    return sw_identity_add(sw_identity_add((sw_identity){0}, tenant), service);
}

static sw_partition *find_locked(const sw_catalog *catalog, const sw_identity *key)
{
    size_t position = sw_key_set_find(&catalog->keys, sw_slice_of(key, sizeof *key));
    return position == SW_NO_KEY ? NULL : catalog->partitions.items[position];
}

sw_partition *sw_catalog_find(sw_catalog *catalog, sw_slice tenant, sw_slice service)
{
    sw_identity key = key_of(tenant, service);
    pthread_rwlock_rdlock(&catalog->lock);
    sw_partition *partition = find_locked(catalog, &key);
    pthread_rwlock_unlock(&catalog->lock);
    return partition;
}

sw_partition *sw_catalog_find_or_add(sw_catalog *catalog, sw_slice tenant, sw_slice service)
{
    sw_partition *partition = sw_catalog_find(catalog, tenant, service);
    if (partition)
        return partition;
    sw_identity key = key_of(tenant, service);
    pthread_rwlock_wrlock(&catalog->lock);
    partition = find_locked(catalog, &key);
    if (!partition && SW_VEC_RESERVE(&catalog->partitions, 1) &&
        (partition = sw_partition_create(&catalog->shared, tenant, service))) {
        sw_partition_number_from(partition, catalog->number_base);
        if (sw_key_set_add(&catalog->keys, sw_slice_of(&key, sizeof key)) != SW_NO_KEY) {
            catalog->partitions.items[catalog->partitions.count++] = partition;
        } else {
            sw_partition_destroy(partition);
            partition = NULL;
        }
    }
    pthread_rwlock_unlock(&catalog->lock);
    return partition;
}

sw_catalog *sw_catalog_begin_walk(sw_catalog *catalog)
{
    pthread_rwlock_rdlock(&catalog->walks);
    return catalog;
}

void sw_catalog_end_walk(sw_catalog **catalog)
{
    pthread_rwlock_unlock(&(*catalog)->walks);
}

/* Other threads add partitions only in a walk, so this needs no other lock. */
static void remove_unwalked(sw_catalog *catalog, bool (*is_gone)(sw_partition *, void *), void *context)
{
    sw_key_set keys = {0};
    for (size_t i = 0; i < catalog->partitions.count; i++) {
        sw_partition *partition = catalog->partitions.items[i];
        if ((partition->users || !is_gone(partition, context)) &&
            sw_key_set_add(&keys, catalog->keys.keys.items[i]) == SW_NO_KEY) {
            sw_key_set_free(&keys);
            return;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < catalog->partitions.count; i++) {
        if (sw_key_set_find(&keys, catalog->keys.keys.items[i]) == SW_NO_KEY)
            sw_partition_destroy(catalog->partitions.items[i]);
        else
            catalog->partitions.items[kept++] = catalog->partitions.items[i];
    }
    catalog->partitions.count = kept;
    sw_key_set_free(&catalog->keys);
    catalog->keys = keys;
}

void sw_catalog_remove_if(sw_catalog *catalog, bool (*is_gone)(sw_partition *partition, void *context), void *context)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + WALKS_WAIT_NS) / SW_SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + WALKS_WAIT_NS) % SW_SECOND;
    if (pthread_rwlock_clockwrlock(&catalog->walks, CLOCK_MONOTONIC, &deadline) != 0)
        return;
    remove_unwalked(catalog, is_gone, context);
    pthread_rwlock_unlock(&catalog->walks);
}

sw_partition *sw_catalog_at(sw_catalog *catalog, size_t position)
{
    pthread_rwlock_rdlock(&catalog->lock);
    sw_partition *partition = position < catalog->partitions.count ? catalog->partitions.items[position] : NULL;
    pthread_rwlock_unlock(&catalog->lock);
    return partition;
}

sw_snapshot *sw_catalog_snapshot(sw_catalog *catalog, sw_partition *partition)
{
    sw_partition_lock(partition);
    sw_snapshot *snapshot = sw_partition_snapshot(partition, 0, partition->chunks.count,
                                                  sw_partition_head_count(partition), &catalog->damaged);
    sw_partition_unlock(partition);
    return snapshot;
}

sw_snapshot *sw_catalog_snapshot_lazily(sw_catalog *catalog, sw_partition *partition)
{
    sw_partition_lock(partition);
    if (!partition->shared_chunks)
        partition->shared_chunks = sw_chunk_list_create(partition->chunks.items, partition->chunks.count);
    sw_snapshot *snapshot =
        partition->shared_chunks
            ? sw_partition_snapshot(partition, 0, 0, sw_partition_head_count(partition), &catalog->damaged)
            : NULL;
    if (snapshot)
        snapshot->chunks = sw_chunk_list_share(partition->shared_chunks);
    sw_partition_unlock(partition);
    return snapshot;
}

sw_status sw_catalog_save_damage(sw_catalog *catalog, sw_error *error)
{
    const sw_store_options *options = &catalog->shared.options;
    if (!catalog->damage_unsaved)
        return SW_OK;
    SW_TRY(sw_damage_save(options->files, options->directory, &catalog->damaged, error));
    const sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++)
        SW_TRY(sw_damage_save(options->files, options->directory, &partition->damaged, error));
    catalog->damage_unsaved = false;
    return SW_OK;
}
