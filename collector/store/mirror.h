/* A source that holds nothing itself: it mirrors the chunks that stores elsewhere have sealed.
 *
 * Those are its shards. Each numbers its uploads within a range of its own, so the chunks of one service from several
 * shards make one partition. */
#pragma once

#include "store/chunk/chunk_store.h"
#include "store/number_set.h"
#include "store/source.h"

#define SW_SHARD_NUMBER_BITS 44

/* Its uploads have the numbers after this one. */
static inline int64_t sw_shard_number_base(size_t shard)
{
    return (int64_t)shard << SW_SHARD_NUMBER_BITS;
}

static inline size_t sw_shard_of_number(int64_t number)
{
    return (size_t)(number >> SW_SHARD_NUMBER_BITS);
}

typedef struct sw_mirror sw_mirror;

/* `chunks`, of which only `size` and `read` are used, and `blobs` must outlive it. Without `chunks`, as in a gateway,
 * it refuses snapshots. NULL when memory runs out. */
sw_mirror *sw_mirror_create(sw_chunk_store *chunks, sw_blobs *blobs, size_t cache_bytes_max);
/* Accepts NULL. */
void sw_mirror_destroy(sw_mirror *mirror);

sw_source *sw_mirror_source(sw_mirror *mirror);

/* What one shard holds of one service. */
typedef struct {
    sw_slice tenant;
    sw_slice service;
    const char *const *chunks; /* their keys, in order of numbers */
    size_t chunk_count;
    const char *const *damaged;
    size_t damaged_count;
    const sw_number_range *deleted;
    size_t deleted_count;
} sw_shard_partition;

/* Replaces, in one step for any query, what the mirror has of that service from that shard. One thread calls these. */
sw_status sw_mirror_replace(sw_mirror *mirror, size_t shard, const sw_shard_partition *listed, sw_error *error);

/* Forgets what that shard held of all services but those listed, which have just been replaced, and frees the
 * partitions that this leaves empty. */
sw_status sw_mirror_keep_only(sw_mirror *mirror, size_t shard, const sw_shard_partition *listed, size_t count,
                              sw_error *error);

/* Adds the bytes of a shard's record of removals. It comes before that shard's services. */
sw_status sw_mirror_add_removals(sw_mirror *mirror, sw_slice file, sw_error *error);

/* Until the first call, queries are told to try again. */
void sw_mirror_set_complete_until(sw_mirror *mirror, int64_t time_ns);
void sw_mirror_set_reports_until(sw_mirror *mirror, int64_t time_ns);
