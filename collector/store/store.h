/* A store in a data directory, as its owner sees it. The rest of the collector sees its sink and its source. Every
 * call here may be made from any thread.
 *
 * Data is partitioned by tenant and service. A partition numbers its uploads 1, 2, 3... as they arrive, and holds them
 * in segments: sealed chunks, then heads in memory that the journal backs. docs/internals/storage.md gives the formats
 * and the order of syncs. */
#pragma once

#include "store/sink.h"
#include "store/source.h"

typedef struct sw_store sw_store;

/* For a store that is one shard of a cluster, and zeroed otherwise. Its uploads are durable before they reach it, so it
 * has no journal. */
typedef struct {
    int64_t number_base;             /* its uploads are numbered from the next */
    const _Atomic int64_t *clock_ns; /* how far in time it has come, which is behind while it catches up */
    sw_blobs *blobs;
} sw_store_shard;

typedef struct {
    sw_slice tenant;  /* empty for any */
    sw_slice service; /* the same */
    int64_t retention_ns;
} sw_retention_rule;

typedef struct {
    const char *directory;
    const sw_files *files;
    size_t head_bytes_max;                    /* a head is sealed when it is this large, */
    int64_t head_age_max_ns;                  /* or this old */
    size_t cache_bytes_max;                   /* for chunks' decoded tables */
    int64_t retry_window_ns;                  /* how long after its arrival an upload's repeats are recognised */
    int64_t retention_ns;                     /* from arrival; 0 keeps everything */
    const sw_retention_rule *retention_rules; /* exceptions to that */
    size_t retention_rule_count;
    /* Data goes when there is more; 0 for no limit. It is lowered to suit the file system, also while the store runs,
     * if that is smaller or with `fits_disk`. */
    _Atomic uint64_t disk_bytes_max;
    bool fits_disk;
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

/* SW_OK unless no upload can be stored now, and then the reason. */
sw_status sw_store_check_ready(sw_store *store, sw_error *error);

/* They last as long as the store. */
sw_sink *sw_store_sink(sw_store *store);
sw_source *sw_store_source(sw_store *store);

/* Has the heads sealed in the background if they take enough memory for that to help. */
void sw_store_make_room(sw_store *store);

/* Tells the store that the partition's uploads up to `number` are in the forwarder's durable outbox. */
void sw_store_forwarded(sw_store *store, sw_slice tenant, sw_slice service, int64_t number);

/* These do at once what the background thread does when it is due. Compaction here merges each partition's chunks as
 * far as the size of a chunk allows, and applies tombstones. */
sw_status sw_store_seal(sw_store *store, sw_error *error);
sw_status sw_store_compact(sw_store *store, sw_error *error);
/* Does only what is due: one round of the background thread. */
sw_status sw_store_maintain(sw_store *store, sw_error *error);

sw_store_stats sw_store_get_stats(sw_store *store);
