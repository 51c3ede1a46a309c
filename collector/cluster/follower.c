#include "cluster/follower.h"

#include "cluster/manifest.h"
#include "cluster/shard_contents.h"
#include "store/data_directory.h"

typedef struct {
    bool is_known;
    uint64_t manifest_number;
    int64_t complete_until_ns;
} followed_shard;

struct sw_follower {
    sw_chunk_store chunks;
    const sw_cluster_site *site;
    followed_shard shards[];
};

static sw_status size_of(sw_chunk_store *chunks, const char *name, uint64_t *size, sw_error *error)
{
    (void)chunks;
    return sw_object_name_parse(name, &(uint64_t){0}, size)
               ? SW_OK
               : SW_FAIL(error, SW_ERR_CORRUPT, "no chunk has such a name");
}

static sw_status read_range(sw_chunk_store *chunks, const char *name, uint64_t offset, uint64_t size, sw_buffer *out,
                            sw_error *error)
{
    sw_buffer_clear(out);
    if (!sw_buffer_reserve(out, size))
        return SW_FAIL_MEMORY(error);
    SW_TRY(sw_object_cache_read(((sw_follower *)chunks)->site->cache, name, offset, out->data, size, error));
    out->size = size;
    return SW_OK;
}

sw_follower *sw_follower_create(const sw_cluster_site *site)
{
    sw_follower *follower = sw_alloc(1, sizeof *follower + site->shard_count * sizeof(followed_shard));
    if (follower) {
        follower->chunks = (sw_chunk_store){.size = size_of, .read = read_range};
        follower->site = site;
    }
    return follower;
}

void sw_follower_destroy(sw_follower *follower)
{
    sw_free(follower);
}

sw_chunk_store *sw_follower_chunks(sw_follower *follower)
{
    return &follower->chunks;
}

static sw_status follow_removals(sw_follower *follower, sw_mirror *mirror, const sw_manifest *manifest, sw_error *error)
{
    const sw_manifest_file *file = NULL;
    for (size_t i = 0; !file && i < manifest->files.count; i++) {
        if (sw_slice_is(manifest->files.items[i].path, SW_SHARD_DIRECTORY "/" SW_REMOVALS_NAME))
            file = &manifest->files.items[i];
    }
    if (!file || file->object.size == 0)
        return file ? sw_mirror_add_removals(mirror, file->content, error) : SW_OK;
    const char *name = (const char *)file->object.data;
    uint64_t size = 0;
    sw_buffer bytes = {0};
    SW_TRY(size_of(&follower->chunks, name, &size, error));
    sw_status status = read_range(&follower->chunks, name, 0, size, &bytes, error);
    if (status == SW_OK)
        status = sw_mirror_add_removals(mirror, sw_buffer_slice(&bytes), error);
    sw_buffer_free(&bytes);
    return status;
}

static sw_status refresh_shard(sw_follower *follower, sw_mirror *mirror, size_t shard, sw_error *error)
{
    followed_shard *followed = &follower->shards[shard];
    uint64_t number = 0;
    SW_TRY(sw_manifest_find_newest(follower->site->bucket, shard, &number, error));
    if (followed->is_known && number <= followed->manifest_number)
        return SW_OK;
    sw_manifest manifest = {0};
    sw_status status = sw_manifest_fetch(follower->site->bucket, shard, number, &manifest, error);
    if (status == SW_OK)
        status = follow_removals(follower, mirror, &manifest, error);
    for (size_t i = 0; status == SW_OK && i < manifest.partitions.count; i++)
        status = sw_mirror_replace(mirror, shard, &manifest.partitions.items[i], error);
    if (status == SW_OK)
        status = sw_mirror_keep_only(mirror, shard, manifest.partitions.items, manifest.partitions.count, error);
    if (status == SW_OK)
        *followed = (followed_shard){true, number, manifest.progress.complete_until_ns};
    sw_manifest_free(&manifest);
    return status;
}

sw_status sw_follower_refresh(sw_follower *follower, sw_mirror *mirror, sw_error *error)
{
    sw_status status = SW_OK;
    bool all_known = true;
    int64_t complete_until_ns = INT64_MAX;
    for (size_t shard = 0; shard < follower->site->shard_count; shard++) {
        sw_error cause;
        sw_status outcome = refresh_shard(follower, mirror, shard, &cause);
        if (outcome != SW_OK)
            status = SW_FAIL(error, outcome, "following shard %zu: %s", shard, cause.detail);
        all_known &= follower->shards[shard].is_known;
        complete_until_ns = SW_MIN(complete_until_ns, follower->shards[shard].complete_until_ns);
    }
    if (all_known)
        sw_mirror_set_complete_until(mirror, complete_until_ns);
    return status;
}
