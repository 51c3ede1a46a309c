/* The store, as the rest of the collector sees it. Every call here may be made from any thread.
 *
 * Data is partitioned by tenant and service. A partition numbers its uploads 1, 2, 3... as they arrive, and holds them
 * in segments: sealed chunks, then heads in memory that the journal backs. docs/storage.md gives the formats and the
 * order of syncs. */
#pragma once

#include "model/recording.h"
#include "store/blobs/blobs.h"
#include "store/segment.h"

#define SW_DEFAULT_TENANT "default"

typedef struct sw_store sw_store;

/* For a store that is one shard of a cluster, and zeroed otherwise. Its uploads are durable before they reach it, so it
 * has no journal. */
typedef struct {
    int64_t number_base;             /* its uploads are numbered from the next */
    const _Atomic int64_t *clock_ns; /* how far in time it has come, which is behind while it catches up */
    sw_blobs *blobs;
} sw_store_shard;

typedef struct {
    const char *directory;
    const sw_files *files;
    size_t head_bytes_max;      /* a head is sealed when it is this large, */
    int64_t head_age_max_ns;    /* or this old */
    size_t cache_bytes_max;     /* for chunks' decoded tables */
    int64_t retry_window_ns;    /* how long after its arrival an upload's repeats are recognised */
    int64_t retention_ns;       /* from arrival; 0 keeps everything */
    uint64_t disk_bytes_max;    /* the oldest chunks go when there is more; 0 for no limit */
    size_t tenant_services_max; /* that hold data; 0 for no limit */
    /* Deleted and expired uploads stay until sw_store_forwarded passes them, since Kafka gets totals as ingested. */
    bool forwarding;
    bool background; /* seal, compact and expire on a thread of its own; otherwise only when asked */
    sw_store_shard shard;
} sw_store_options;

/* Defaults that suit a collector that may use `memory_bytes`. */
sw_store_options sw_store_options_default(const char *directory, size_t memory_bytes);

/* Creates the directory if need be, locks it, and recovers what the journal holds. */
sw_status sw_store_open(const sw_store_options *options, sw_store **opened, sw_error *error);

/* Waits for uploads in flight, seals every head and empties the journal. The store is freed whatever the result. */
sw_status sw_store_close(sw_store *store, sw_error *error);

/* They last as long as the store. */
sw_blobs *sw_store_blobs(sw_store *store);

typedef struct {
    sw_status status; /* SW_OK means durable, and visible to the next query */
    sw_error error;
    bool duplicate;
} sw_upload_outcome;

typedef void sw_upload_done(void *context, const sw_upload_outcome *outcome);

/* Stores a finished recording. This uses up its symbols and tables, and may add warnings; the caller still destroys it.
 * With `more_coming`, it may wait a few milliseconds for other uploads to share its sync.
 *
 * `done` is called exactly once, on this thread or, perhaps before this call returns, on the journal's. It must be
 * quick, and must not call the store. The recording is no longer touched once it has been called. */
void sw_store_apply(sw_store *store, sw_recording *recording, bool more_coming, sw_upload_done *done, void *context);

/* Whether sw_store_apply would take an upload of this service: SW_ERR_LIMIT if it is one too many for its tenant. */
sw_status sw_store_admits(sw_store *store, sw_slice tenant, sw_slice service, sw_error *error);

/* Whether uploads come faster than they are sealed, and should be held back. It never blocks. */
bool sw_store_is_behind(const sw_store *store);

/* Empties the cache, and has the heads sealed in the background if they take more than a 64th of the memory limit. */
void sw_store_make_room(sw_store *store);

/* False in a cluster, where repeats are dropped later, and no outcome says `duplicate`. */
bool sw_store_knows_repeats(const sw_store *store);

/* Queries see every upload that was acknowledged before this time. SW_ABSENT if they see all. */
int64_t sw_store_complete_until(const sw_store *store);

/* SW_OK unless uploads or queries would be told to try again. It never blocks. */
sw_status sw_store_check_ready(sw_store *store, sw_error *error);

/* Uploads are numbered from the next. */
int64_t sw_store_number_base(const sw_store *store);

/* sw_store_apply, waiting for the outcome. */
sw_upload_outcome sw_store_apply_and_wait(sw_store *store, sw_recording *recording);

/* One partition as it was at one instant. Later uploads, sealing, compaction and deletion do not change it. */
typedef struct {
    sw_slice tenant; /* both live as long as the store */
    sw_slice service;
    int64_t last_number;  /* of the newest durable upload, deleted or not */
    size_t damaged_count; /* chunks and journal records that recovery could not read */
    const char *const *damaged;
    size_t segment_count;
    sw_segment **segments; /* in order of their uploads' numbers */
} sw_snapshot;

typedef struct {
    sw_slice tenant; /* both live as long as the store */
    sw_slice service;
    int64_t last_number;
} sw_partition_info;

typedef SW_VEC(sw_partition_info) sw_partition_list;

/* Appends the partitions of one tenant, or of all if `tenant` is empty, in order of tenant and service. */
sw_status sw_store_list(sw_store *store, sw_slice tenant, sw_partition_list *list, sw_error *error);

/* A partition that does not exist gives an empty snapshot. */
sw_status sw_store_snapshot(sw_store *store, sw_slice tenant, sw_slice service, sw_snapshot **snapshot,
                            sw_error *error);
void sw_snapshot_release(sw_snapshot *snapshot);

/* Deletes these uploads, which come from a snapshot of the partition, with one durable tombstone. Their identities and
 * the state of their captures are forgotten, so that they can be sent again. */
sw_status sw_store_delete(sw_store *store, sw_slice tenant, sw_slice service, const sw_upload *uploads, size_t count,
                          sw_error *error);

/* Tells the store that the partition's uploads up to `number` are in the forwarder's durable outbox. */
void sw_store_forwarded(sw_store *store, sw_slice tenant, sw_slice service, int64_t number);

/* These do at once what the background thread does when it is due. Compaction here merges each partition's chunks as
 * far as the size of a chunk allows, and applies tombstones. */
sw_status sw_store_seal(sw_store *store, sw_error *error);
sw_status sw_store_compact(sw_store *store, sw_error *error);
/* Does only what is due: one round of the background thread. */
sw_status sw_store_maintain(sw_store *store, sw_error *error);

typedef struct {
    uint64_t partitions;
    uint64_t head_bytes;
    uint64_t chunks;
    uint64_t chunk_bytes;
    uint64_t journal_bytes;
    uint64_t blob_bytes;
    uint64_t cache_bytes;
    uint64_t damaged; /* chunks and journal records that recovery could not read */
    /* These only rise. */
    uint64_t journal_syncs;
    uint64_t seals;
    uint64_t compactions;
    uint64_t expired_chunks;
    uint64_t maintenance_failures;
    bool maintenance_due; /* sealing or compaction is running or waiting to */
    bool writable;        /* the journal's last write succeeded */
} sw_store_stats;

sw_store_stats sw_store_get_stats(sw_store *store);
