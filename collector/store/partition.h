/* One tenant's service: its chunks, its heads, and what it remembers about earlier uploads.
 *
 * An upload is "waiting" from when its record is appended to the journal until that is durable. Nothing of a waiting
 * upload is visible, and all that a later upload builds on it is waiting too, so a failed write is undone by dropping
 * them all. The journal's thread only sets a flag on success; the next holder of the lock makes the upload visible. */
#pragma once

#include "base/trusted_clock.h"
#include "store/blobs/directory.h"
#include "store/chunk/chunk.h"
#include "store/chunk_list.h"
#include "store/damage.h"
#include "store/head/head.h"
#include "store/identities.h"
#include "store/number_set.h"
#include "store/retention_rules.h"
#include "store/step_states.h"
#include "store/store.h"

/* What all partitions share. */
typedef struct {
    sw_store_options options;
    sw_chunk_store *objects;
    sw_journal *journal;
    sw_blob_directory *blobs;
    sw_cache cache;
    atomic_size_t head_bytes; /* of them all */
    atomic_size_t body_bytes; /* that their deferred heads have in the journal */
    _Atomic uint64_t uploads; /* since the start */
} sw_shared;

/* The time by which everything in the store expires. */
static inline int64_t sw_shared_now(const sw_shared *shared)
{
    return shared->options.shard.clock_ns ? *shared->options.shard.clock_ns : sw_clock_trusted();
}

typedef struct sw_waiting_upload {
    struct sw_waiting_upload *next;
    atomic_bool durable;
    sw_head *head;
    sw_head_upload *upload;
    sw_step_state *state; /* or NULL */
    size_t symbol_counts[SW_SYMBOL_KINDS];
} sw_waiting_upload;

/* One of the files that hold the partition's states (state_files.h). */
typedef struct {
    int64_t number;
    uint64_t size;
    uint32_t count; /* of its states */
    bool emptying;
    /* Of the states that counted when a ledger was last saved. */
    uint64_t live_bytes;
    int64_t last_expiry_ns;
} sw_state_file;

typedef struct {
    /* These do not change once the store is open. */
    sw_shared *shared;
    sw_slice tenant;
    sw_slice service;
    const char *folder;
    int64_t number_base;    /* its uploads are numbered from the next */
    sw_damage_list damaged; /* a mirror adds to it, under the lock */

    /* These may be read without the lock. */
    _Atomic int64_t durable_number;
    _Atomic int64_t forwarded_number;
    atomic_size_t head_bytes; /* with the resident states */
    atomic_size_t body_bytes;
    atomic_size_t chunk_count;
    _Atomic uint64_t chunk_bytes;
    _Atomic uint64_t ledger_bytes; /* on disk, with its files of states */
    atomic_size_t users;           /* snapshots, and uploads being applied: it is not freed meanwhile */
    atomic_size_t retired_chunks;  /* that a query still reads */

    pthread_mutex_t ledger_lock; /* held while the ledger is saved; taken before `lock` */
    uint64_t ledger_size;
    SW_VEC(sw_state_file) state_files; /* in order of numbers */
    int64_t last_state_file;

    pthread_mutex_t lock;
    SW_VEC(sw_chunk *) chunks;    /* in order of numbers */
    sw_chunk_list *shared_chunks; /* a copy for lazy snapshots, or NULL. Whoever changes `chunks` releases it */
    sw_head *oldest_head;
    sw_head *open_head;         /* the newest, or NULL if that too is frozen and takes no more uploads */
    sw_head *sealed_heads;      /* deferred ones, until no view needs their records */
    sw_waiting_upload *waiting; /* oldest first */
    sw_waiting_upload **waiting_end;
    int64_t next_number;
    int64_t visible_number; /* the newest that is in a head or chunk */
    int64_t sealed_number;  /* the newest that is, or was, in a chunk */
    int64_t states_number;  /* while recovering: the newest whose step's state is in the ledger */
    struct {
        int64_t number;
        uint64_t store_uploads;
    } last_opened; /* how far it, and the whole store, had come when an upload last opened a head */
    int64_t next_generation;
    int64_t saved_sealed_number; /* what the ledger on disk says; 0 if there is none to read */
    bool ledger_outdated;        /* it is due to be saved, and until then the journal may hold what it lacks */
    bool journaled;              /* the journal may have records of it from `journal_end` on */
    bool departing;              /* for the thread that removes partitions */
    sw_journal_mark journal_end;
    sw_identities identities;
    sw_step_states states;
    sw_number_set deleted;
} sw_partition;

/* The name of a partition's folder in the chunk store: readable, and distinct by a hash. */
sw_path sw_partition_folder(sw_slice tenant, sw_slice service);

/* NULL when memory runs out. */
sw_partition *sw_partition_create(sw_shared *shared, sw_slice tenant, sw_slice service);
void sw_partition_destroy(sw_partition *partition);

/* Before it is shared: has its uploads numbered after `base`, unless they have passed that. */
void sw_partition_number_from(sw_partition *partition, int64_t base);

/* Locking also makes every durable upload visible, and unlocking brings the figures up to date. */
void sw_partition_lock(sw_partition *partition);
void sw_partition_unlock(sw_partition *partition);

/* Whether Kafka has yet to be told of some upload up to this number, which must then stay on disk. */
static inline bool sw_partition_owes_aggregates(const sw_partition *partition, int64_t number)
{
    return partition->shared->options.forwarding && partition->forwarded_number < number;
}

static inline int64_t sw_partition_retention(const sw_partition *partition)
{
    return sw_retention_of(&partition->shared->options, partition->tenant, partition->service);
}

/* The calls below need the lock. */

/* Whether its resident states take as much memory as a head may. */
static inline bool sw_partition_must_spill(const sw_partition *partition)
{
    return partition->states.resident_bytes >= partition->shared->options.head_bytes_max;
}

/* The open head, if there is one, takes no more uploads. Its indexes are freed at once: they may be half of its memory,
 * and a long query can keep the rest alive well after it is sealed. */
void sw_partition_freeze_head(sw_partition *partition);

/* Adds a head after the others, as the open one. NULL when memory runs out. */
sw_head *sw_partition_add_head(sw_partition *partition, int64_t first_number, sw_journal_mark mark, bool is_deferred);

/* Lets go of the oldest head, which has been sealed. */
void sw_partition_drop_head(sw_partition *partition);

/* The oldest mark that it needs the journal to keep; UINT64_MAX if none. */
sw_journal_mark sw_partition_needed_mark(sw_partition *partition);

/* Drops every waiting upload, after the journal has failed them. */
void sw_partition_drop_waiting(sw_partition *partition);

/* Puts `chunk`, or nothing if it is NULL, in place of `count` chunks, which are retired. There must be room for it. */
void sw_partition_replace_chunks(sw_partition *partition, size_t position, size_t count, sw_chunk *chunk);

/* Snapshots some consecutive chunks and the oldest heads. `damaged` is the whole store's. NULL when memory runs out. */
sw_snapshot *sw_partition_snapshot(sw_partition *partition, size_t first_chunk, size_t chunk_count, size_t head_count,
                                   const sw_damage_list *damaged);
const sw_number_set *sw_snapshot_deleted(const sw_snapshot *snapshot);

size_t sw_partition_head_count(const sw_partition *partition);
