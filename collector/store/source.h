/* Where snapshots come from: a local store, or a querier's mirror of a cluster. Any thread may call these. */
#pragma once

#include "store/blobs/blobs.h"
#include "store/removals.h"
#include "store/segment.h"

typedef struct sw_source sw_source;

/* One partition as it was at one instant. Later uploads, sealing, compaction and deletion do not change it. */
typedef struct {
    sw_slice tenant; /* both live as long as the snapshot */
    sw_slice service;
    int64_t last_number;  /* of the newest durable upload, deleted or not */
    size_t damaged_count; /* chunks and journal records that recovery could not read */
    const char *const *damaged;
    struct sw_chunk_list *chunks; /* only in a lazy snapshot, whose `segments` are then just the heads after these */
    size_t segment_count;
    sw_segment **segments; /* in order of their uploads' numbers */
} sw_snapshot;

typedef struct {
    sw_slice tenant; /* both live as long as the list */
    sw_slice service;
    int64_t number_base; /* its uploads are numbered from the next */
    int64_t last_number;
} sw_partition_info;

typedef SW_VEC(sw_partition_info) sw_partition_list;

/* Fills an empty list with the partitions of one tenant, or of all if `tenant` is empty, in order of tenant and
 * service. */
sw_status sw_source_list(sw_source *source, sw_slice tenant, sw_partition_list *list, sw_error *error);

/* A partition that does not exist gives an empty snapshot. */
sw_status sw_source_snapshot(sw_source *source, sw_slice tenant, sw_slice service, sw_snapshot **snapshot,
                             sw_error *error);
/* The same, but it touches no chunk until sw_snapshot_open is asked for it. */
sw_status sw_source_snapshot_lazily(sw_source *source, sw_slice tenant, sw_slice service, sw_snapshot **snapshot,
                                    sw_error *error);
void sw_snapshot_release(sw_snapshot *snapshot);

/* Moves `position`, which starts at 0, on to the first segment from there whose summary touches [from_ns, until_ns).
 * False if there is none. */
bool sw_snapshot_seek(const sw_snapshot *snapshot, int64_t from_ns, int64_t until_ns, size_t *position);

/* The caller's own copy of a segment, so threads may share a snapshot. It must be destroyed before the snapshot is
 * released. NULL when memory runs out. */
sw_segment *sw_snapshot_open(const sw_snapshot *snapshot, size_t position);

/* As sw_removals_find. Asked after a snapshot was taken, it covers all that retention and the disk cap kept out of it.
 */
bool sw_source_find_removed(sw_source *source, sw_slice tenant, int64_t from_ns, int64_t until_ns,
                            sw_removed_table *found);

/* Snapshots hold every upload that was acknowledged before this time. SW_ABSENT if they hold all. */
int64_t sw_source_complete_until(const sw_source *source);

/* The same for crash reports, where that is not SW_ABSENT. */
int64_t sw_source_reports_until(const sw_source *source);

/* The files that are kept beside the recordings. They last as long as the source. */
sw_blobs *sw_source_blobs(sw_source *source);

void sw_source_empty_cache(sw_source *source);

typedef struct {
    uint64_t partitions;
    uint64_t head_bytes;
    uint64_t chunks;
    uint64_t chunk_bytes;
    uint64_t journal_bytes;
    uint64_t blob_bytes;
    uint64_t disk_bytes_max; /* as it now stands */
    uint64_t cache_bytes;
    uint64_t damaged; /* chunks and journal records that recovery could not read */
    /* These only rise. */
    uint64_t journal_syncs;
    uint64_t seals;
    uint64_t compactions;
    uint64_t expired_chunks;
    uint64_t maintenance_failures;
    bool maintenance_due; /* sealing or compaction is running or waiting to */
    bool writable;        /* uploads can be stored */
} sw_store_stats;

/* Only the figures of partitions, chunks and the cache; sw_store_get_stats gives the rest too. */
sw_store_stats sw_source_get_stats(sw_source *source);
