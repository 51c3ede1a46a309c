/* What a process needs to know to take part in a cluster. */
#pragma once

#include "cluster/bucket.h"
#include "forward/forwarder.h"

#define SW_SHARDS_MAX 4096

typedef enum {
    SW_ROLE_GATEWAY,
    SW_ROLE_BUILDER,
    SW_ROLE_QUERIER,
} sw_role;

/* All that it points at outlives the cluster. */
typedef struct {
    sw_role role;
    sw_bucket_options bucket;
    const char *directory; /* for the cache */
    uint64_t cache_bytes_max;
    const char *upload_topic;   /* which also names the builders' group */
    size_t new_shard_count;     /* counts only for the process that finds the bucket empty */
    int64_t delay_ns;           /* within which queriers see an upload */
    const char *const *spreads; /* "SERVICE=SHARDS" */
    size_t spread_count;
    int64_t spread_after_ns;
    sw_store_options store;     /* but for its directory and files */
    sw_forwarder_options kafka; /* the same. Its brokers and properties serve the topic of uploads too */
} sw_cluster_settings;

/* The delay is made of these, with room left for the work itself. */
static inline int64_t sw_publish_interval_ns(const sw_cluster_settings *settings)
{
    return settings->delay_ns / 3;
}

static inline int64_t sw_refresh_interval_ns(const sw_cluster_settings *settings)
{
    return settings->delay_ns / 6;
}

/* What no manifest needs is removed after it was seen so in two sweeps, which gives queries this long to finish. */
static inline int64_t sw_sweep_interval_ns(const sw_cluster_settings *settings)
{
    return settings->delay_ns * 10;
}

/* What the parts of one process share. */
typedef struct {
    sw_cluster_settings settings;
    size_t shard_count; /* each is one partition of the topic */
    sw_bucket *bucket;
    sw_blobs *blobs;
    struct sw_service_census *census;         /* NULL in a builder */
    struct sw_object_cache *cache;            /* NULL in a gateway */
    struct sw_dictionary_cache *dictionaries; /* a builder's */
} sw_cluster_site;
