#include "cluster/cluster.h"

#include "base/periodic_job.h"
#include "cluster/bootstrap.h"
#include "cluster/dictionary_cache.h"
#include "cluster/dispatcher.h"
#include "cluster/follower.h"
#include "cluster/inbox_watch.h"
#include "cluster/service_census.h"
#include "cluster/shared_blobs.h"

struct sw_cluster {
    sw_cluster_site site;
    sw_mirror *mirror;
    sw_dispatcher *dispatcher;  /* a gateway's, and a querier's for deletions */
    sw_follower *follower;      /* a querier's */
    sw_inbox_watch inbox_watch; /* the same */
    sw_builder *builder;
    sw_periodic_job refreshing;
};

static sw_status refresh(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_cluster *cluster = context;
    const sw_cluster_site *site = &cluster->site;
    sw_status followed = cluster->follower ? sw_follower_refresh(cluster->follower, cluster->mirror, error) : SW_OK;
    if (site->dictionaries)
        sw_dictionary_cache_tidy(site->dictionaries);
    SW_TRY(sw_shared_blobs_refresh(site->blobs, error));
    SW_TRY(sw_shared_blobs_recount(site->blobs, &cluster->refreshing.stopping, error));
    if (site->census)
        SW_TRY(sw_service_census_refresh(site->census, error));
    if (cluster->follower)
        SW_TRY(sw_inbox_watch_advance(&cluster->inbox_watch, site->bucket, cluster->mirror, error));
    return followed;
}

static sw_status start(sw_cluster *cluster, sw_error *error)
{
    sw_cluster_site *site = &cluster->site;
    const sw_cluster_settings *settings = &site->settings;
    SW_TRY(sw_bucket_open(&settings->bucket, &site->bucket, error));
    SW_TRY(sw_bootstrap_bucket(site, error));
    if (settings->role != SW_ROLE_QUERIER)
        SW_TRY(sw_bootstrap_topic(site, error));
    if (settings->role != SW_ROLE_GATEWAY)
        SW_TRY(sw_object_cache_open(site->bucket, settings->directory, settings->cache_bytes_max, &site->cache, error));
    SW_TRY(sw_shared_blobs_open(site->bucket, settings->store.disk_bytes_max, &site->blobs, error));
    if (settings->role != SW_ROLE_BUILDER && !(site->census = sw_service_census_create(site)))
        return SW_FAIL_MEMORY(error);
    /* So that a full tenant gains nothing by a restart. A failure is met again, and logged, by the first refresh. */
    if (site->census)
        (void)sw_service_census_refresh(site->census, error);
    if (settings->role == SW_ROLE_BUILDER &&
        !(site->dictionaries = sw_dictionary_cache_create(site->bucket, site->cache)))
        return SW_FAIL_MEMORY(error);
    SW_TRY(settings->role == SW_ROLE_BUILDER ? sw_builder_start(site, &cluster->builder, error)
                                             : sw_dispatcher_start(site, &cluster->dispatcher, error));
    if (settings->role == SW_ROLE_QUERIER && !(cluster->follower = sw_follower_create(site)))
        return SW_FAIL_MEMORY(error);
    sw_chunk_store *chunks = cluster->follower ? sw_follower_chunks(cluster->follower) : NULL;
    if (!(cluster->mirror = sw_mirror_create(chunks, site->blobs, settings->store.cache_bytes_max)))
        return SW_FAIL_MEMORY(error);
    return sw_periodic_job_start(&cluster->refreshing, error);
}

sw_status sw_cluster_join(const sw_cluster_settings *settings, sw_cluster **joined, sw_error *error)
{
    sw_cluster *cluster = sw_alloc(1, sizeof *cluster);
    if (!cluster)
        return SW_FAIL_MEMORY(error);
    int64_t interval_ns = sw_refresh_interval_ns(settings);
    *cluster = (sw_cluster){.site.settings = *settings,
                            .refreshing = {.round = refresh,
                                           .name = "cluster",
                                           .budget = SW_BUDGET_MAINTENANCE,
                                           .context = cluster,
                                           .pause_ns = interval_ns,
                                           .pause_after_failure_ns = interval_ns,
                                           SW_PERIODIC_JOB_INITIALIZER}};
    sw_status status = start(cluster, error);
    if (status == SW_OK)
        *joined = cluster;
    else
        sw_cluster_leave(cluster);
    return status;
}

void sw_cluster_leave(sw_cluster *cluster)
{
    sw_periodic_job_stop(&cluster->refreshing);
    sw_builder_stop(cluster->builder);
    sw_dispatcher_stop(cluster->dispatcher);
    sw_mirror_destroy(cluster->mirror);
    sw_follower_destroy(cluster->follower);
    sw_service_census_destroy(cluster->site.census);
    sw_shared_blobs_close(cluster->site.blobs);
    sw_dictionary_cache_destroy(cluster->site.dictionaries);
    sw_object_cache_close(cluster->site.cache);
    sw_bucket_close(cluster->site.bucket);
    sw_free(cluster);
}

sw_sink *sw_cluster_sink(sw_cluster *cluster)
{
    return cluster->dispatcher ? sw_dispatcher_sink(cluster->dispatcher) : NULL;
}

sw_source *sw_cluster_source(sw_cluster *cluster)
{
    return sw_mirror_source(cluster->mirror);
}

void sw_cluster_make_room(sw_cluster *cluster)
{
    sw_dispatcher_make_room(cluster->dispatcher);
}

size_t sw_cluster_shard_count(const sw_cluster *cluster)
{
    return cluster->site.shard_count;
}

const sw_cluster_settings *sw_cluster_get_settings(const sw_cluster *cluster)
{
    return &cluster->site.settings;
}

sw_cluster_stats sw_cluster_get_stats(sw_cluster *cluster)
{
    return (sw_cluster_stats){
        sw_bucket_get_stats(cluster->site.bucket),
        cluster->site.cache ? sw_object_cache_get_stats(cluster->site.cache) : (sw_object_cache_stats){0},
        cluster->builder ? sw_builder_get_stats(cluster->builder) : (sw_builder_stats){0},
        cluster->dispatcher ? sw_dispatcher_get_stats(cluster->dispatcher) : (sw_dispatcher_stats){0}};
}
