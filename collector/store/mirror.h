/* A store that holds nothing itself: it hands uploads on, and mirrors the chunks that other stores have sealed.
 *
 * Those are its shards. Each numbers its uploads within a range of its own, so the chunks of one service from several
 * shards make one partition. */
#pragma once

#include "store/chunk/chunk_store.h"
#include "store/number_set.h"
#include "store/store.h"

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

typedef struct sw_store_remote sw_store_remote;

/* All of it outlives the store. */
struct sw_store_remote {
    /* As sw_store_apply and sw_store_delete. */
    void (*apply)(sw_store_remote *remote, sw_recording *recording, sw_upload_done *done, void *context);
    sw_status (*delete_uploads)(sw_store_remote *remote, sw_slice tenant, sw_slice service, const sw_upload *uploads,
                                size_t count, sw_error *error);
    sw_blobs *blobs;
    sw_chunk_store *chunks; /* only `size` and `read` are used; NULL if the store answers no queries */
};

/* Of the options only `cache_bytes_max` counts. */
sw_status sw_store_open_mirror(const sw_store_options *options, sw_store_remote *remote, sw_store **opened,
                               sw_error *error);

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
} sw_share;

/* Replaces, in one step for any query, what the mirror has of that service from that shard. One thread calls these. */
sw_status sw_store_mirror(sw_store *store, size_t shard, const sw_share *share, sw_error *error);

/* Until the first call, queries are told to try again. */
void sw_store_set_complete_until(sw_store *store, int64_t time_ns);
