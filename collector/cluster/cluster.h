/* One process's part in a cluster. docs/internals/cluster.md has the design.
 *
 *     gateways -> Kafka topic -> builders -> S3 bucket -> queriers
 *
 * To the rest of the collector it is a sink and a source. */
#pragma once

#include "cluster/builder.h"
#include "cluster/dispatcher.h"

typedef struct sw_cluster sw_cluster;

/* Fails if the bucket or, but for a querier, Kafka cannot be reached. */
sw_status sw_cluster_join(const sw_cluster_settings *settings, sw_cluster **joined, sw_error *error);

/* After the last use of its sink and source. */
void sw_cluster_leave(sw_cluster *cluster);

/* NULL for a builder. */
sw_sink *sw_cluster_sink(sw_cluster *cluster);
/* Only a querier's gives snapshots. */
sw_source *sw_cluster_source(sw_cluster *cluster);

/* Frees what memory it can, soon, for a large request. Not for a builder. */
void sw_cluster_make_room(sw_cluster *cluster);

const sw_cluster_settings *sw_cluster_get_settings(const sw_cluster *cluster);
size_t sw_cluster_shard_count(const sw_cluster *cluster);

typedef struct {
    sw_bucket_stats bucket;
    sw_object_cache_stats cache;
    sw_builder_stats builder;       /* a builder's only */
    sw_dispatcher_stats dispatcher; /* the others' */
} sw_cluster_stats;

sw_cluster_stats sw_cluster_get_stats(sw_cluster *cluster);
