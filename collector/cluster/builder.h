/* A member of the builders' group, with a worker for each partition that Kafka gives it. */
#pragma once

#include "cluster/shard.h"

typedef struct sw_builder sw_builder;

sw_status sw_builder_start(const sw_cluster_site *site, sw_builder **started, sw_error *error);

/* Publishes what it has, and leaves the group. It may be NULL. */
void sw_builder_stop(sw_builder *builder);

typedef struct {
    uint64_t shards;           /* that it is building */
    int64_t complete_until_ns; /* the earliest of theirs; INT64_MAX with none */
    uint64_t aggregates_waiting;
    /* These only rise. */
    uint64_t taken[SW_TAKEN_OUTCOMES];
    uint64_t manifests;
    uint64_t races_lost;
    uint64_t failures;
} sw_builder_stats;

sw_builder_stats sw_builder_get_stats(sw_builder *builder);
