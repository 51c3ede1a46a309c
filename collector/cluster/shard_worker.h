/* The thread that builds one shard from its partition of the topic, for as long as this builder is to. */
#pragma once

#include "cluster/partition_reader.h"

/* What a builder's workers share. */
typedef struct {
    const sw_cluster_site *site;
    rd_kafka_t *member;      /* of the group: it is told which partitions are this builder's, and commits offsets */
    sw_fetcher fetcher;      /* reads them, from the offsets that manifests give */
    atomic_bool rebalancing; /* workers go on meanwhile, but open no shard */

    _Atomic uint64_t taken[SW_TAKEN_OUTCOMES];
    _Atomic uint64_t manifests;
    _Atomic uint64_t races_lost;
    _Atomic uint64_t failures;
} sw_builder_shared;

typedef struct sw_shard_worker sw_shard_worker;

/* NULL if memory or threads run out. */
sw_shard_worker *sw_shard_worker_start(sw_builder_shared *shared, size_t shard);

/* Returns at once. With `publishes` the worker first publishes what it has, which is of no use if another builder is
 * already taking over. */
void sw_shard_worker_dismiss(sw_shard_worker *worker, bool publishes);

/* Waits for a dismissed worker, and frees it. */
void sw_shard_worker_join(sw_shard_worker *worker);

typedef struct {
    bool is_open;
    int64_t complete_until_ns;   /* as published */
    uint64_t aggregates_waiting; /* uploads not yet aggregated, and messages not yet delivered */
} sw_shard_worker_stats;

sw_shard_worker_stats sw_shard_worker_get_stats(sw_shard_worker *worker);
