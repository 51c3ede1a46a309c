#include "cluster/shard_contents.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/partition.h"

typedef SW_VEC(sw_snapshot *) snapshot_list;

static int by_path(const void *path, const void *file)
{
    return strcmp(path, (const char *)((const sw_manifest_file *)file)->path.data);
}

static const char *keep_text(sw_manifest *manifest, const char *text)
{
    return (const char *)sw_arena_copy(&manifest->arena, sw_text(text)).data;
}

/* `loss` is NULL, or words for every service of the shard, since nobody knows whose uploads were lost. */
static bool add_partition(const sw_snapshot *snapshot, const char *loss, sw_manifest *manifest)
{
    sw_arena *arena = &manifest->arena;
    const sw_number_set *tombstones = sw_snapshot_deleted(snapshot);
    const char **chunks = (const char **)sw_arena_alloc(arena, snapshot->segment_count + 1, sizeof(const char *));
    const char **damaged = (const char **)sw_arena_alloc(arena, snapshot->damaged_count + 1, sizeof(const char *));
    sw_number_range *deleted = sw_arena_alloc(arena, tombstones->count + 1, sizeof *deleted);
    sw_shard_partition partition = {sw_arena_copy(arena, snapshot->tenant), sw_arena_copy(arena, snapshot->service),
                                    .chunks = chunks, .damaged = damaged, .deleted = deleted};
    if (!chunks || !damaged || !deleted || !partition.tenant.data || !partition.service.data)
        return false;
    for (; partition.deleted_count < tombstones->count; partition.deleted_count++)
        deleted[partition.deleted_count] = tombstones->items[partition.deleted_count];
    for (; partition.damaged_count < snapshot->damaged_count; partition.damaged_count++) {
        if (!(damaged[partition.damaged_count] = keep_text(manifest, snapshot->damaged[partition.damaged_count])))
            return false;
    }
    if (loss)
        damaged[partition.damaged_count++] = loss;
    for (; partition.chunk_count < snapshot->segment_count; partition.chunk_count++) {
        sw_path path =
            sw_path_make(SW_SHARD_DIRECTORY "/%s", sw_segment_name(snapshot->segments[partition.chunk_count]));
        const sw_manifest_file *file =
            bsearch(path.text, manifest->files.items, manifest->files.count, sizeof *file, by_path);
        if (!file)
            return false;
        chunks[partition.chunk_count] = (const char *)file->object.data;
    }
    return SW_VEC_PUSH(&manifest->partitions, partition);
}

static sw_status take_snapshots(sw_store *store, snapshot_list *snapshots, sw_error *error)
{
    sw_partition_list partitions = {0};
    sw_status status = sw_source_list(sw_store_source(store), sw_text(""), &partitions, error);
    if (status == SW_OK && !SW_VEC_RESERVE(snapshots, partitions.count))
        status = SW_FAIL_MEMORY(error);
    for (size_t i = 0; status == SW_OK && i < partitions.count; i++) {
        status = sw_source_snapshot(sw_store_source(store), partitions.items[i].tenant, partitions.items[i].service,
                                    &snapshots->items[i], error);
        snapshots->count += status == SW_OK;
    }
    SW_VEC_FREE(&partitions);
    return status;
}

sw_status sw_shard_describe(sw_store *store, sw_shard_files *disk, int64_t retention_ns, sw_manifest *manifest,
                            sw_error *error)
{
    const sw_shard_progress *progress = &manifest->progress;
    bool tells_loss =
        progress->lost_messages && (!retention_ns || sw_clock_trusted() - progress->last_loss_ns < retention_ns);
    char time[SW_TIME_TEXT_SIZE];
    sw_path words =
        sw_path_make("Kafka: %" PRId64 " uploads to this service's shard were lost, the last by %s",
                     progress->lost_messages, sw_time_format(sw_time_floor(progress->last_loss_ns, SW_SECOND), time));
    const char *loss = tells_loss ? keep_text(manifest, words.text) : NULL;

    /* A snapshot keeps its chunks' files, so the list that is made meanwhile has them all. */
    snapshot_list snapshots = {0};
    sw_status status = take_snapshots(store, &snapshots, error);
    bool fits = (loss || !tells_loss) && sw_shard_files_list(disk, manifest);
    for (size_t i = 0; i < snapshots.count; i++) {
        fits = fits && add_partition(snapshots.items[i], loss, manifest);
        sw_snapshot_release(snapshots.items[i]);
    }
    SW_VEC_FREE(&snapshots);
    return status == SW_OK && !fits ? SW_FAIL_MEMORY(error) : status;
}
