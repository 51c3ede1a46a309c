/* Every partition of a store. One thread removes partitions: a store's compaction thread, or a mirror's own. For any
 * other, pointers and positions last for a walk, and a pointer also while it has raised the partition's `users`. */
#pragma once

#include "store/partition.h"
#include "store/removals.h"

typedef struct {
    sw_shared shared;
    sw_damage_list damaged;      /* what could not be traced to one partition; fixed once the store is open */
    bool damage_unsaved;         /* some note may still need a file of its own */
    _Atomic int64_t number_base; /* of new partitions */
    pthread_rwlock_t walks;      /* prefers readers, so walks may nest, and never wait for one another */
    sw_removals removals;
    pthread_rwlock_t lock;
    sw_key_set keys; /* an identity made from each partition's names */
    SW_VEC(sw_partition *) partitions;
} sw_catalog;

struct sw_source {
    sw_catalog catalog;
    sw_blobs *blobs;
    _Atomic int64_t complete_until_ns;
    _Atomic int64_t reports_until_ns;
    sw_status (*check_readable)(const sw_source *source, sw_error *error); /* NULL if it always is */
};

/* Zeroes it first. */
void sw_catalog_init(sw_catalog *catalog, const sw_store_options *options);
/* Also closes the chunk store. */
void sw_catalog_free(sw_catalog *catalog);

/* The journal may let go of nothing until this has succeeded. One thread calls it at a time. */
sw_status sw_catalog_save_damage(sw_catalog *catalog, sw_error *error);

/* No partition is removed until the end of the enclosing block. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration. */
#define SW_CATALOG_WALK(catalog) \
    __attribute__((cleanup(sw_catalog_end_walk), unused)) sw_catalog *walked = sw_catalog_begin_walk(catalog)
/* NOLINTEND(bugprone-macro-parentheses) */
sw_catalog *sw_catalog_begin_walk(sw_catalog *catalog);
void sw_catalog_end_walk(sw_catalog **catalog);

/* Frees the partitions that `is_gone` and that nothing uses. It does nothing if walks keep it waiting. */
void sw_catalog_remove_if(sw_catalog *catalog, bool (*is_gone)(sw_partition *partition, void *context), void *context);

/* NULL if there is none. */
sw_partition *sw_catalog_find(sw_catalog *catalog, sw_slice tenant, sw_slice service);
/* NULL when memory runs out. */
sw_partition *sw_catalog_find_or_add(sw_catalog *catalog, sw_slice tenant, sw_slice service);

/* In order of creation; NULL past the last. */
sw_partition *sw_catalog_at(sw_catalog *catalog, size_t position);

/* NULL when memory runs out. */
sw_snapshot *sw_catalog_snapshot(sw_catalog *catalog, sw_partition *partition);
sw_snapshot *sw_catalog_snapshot_lazily(sw_catalog *catalog, sw_partition *partition);
