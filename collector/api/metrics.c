#include "api/metrics.h"

#include <inttypes.h>
#include <stdio.h>

#include "api/collector.h"
#include "api/v1/events.h"
#include "base/clock.h"
#include "base/resident.h"
#include "base/version.h"
#include "base/worker_pool.h"
#include "http/connections.h"

static const int64_t bucket_bounds_us[SW_LATENCY_BUCKETS - 1] = {500,    1000,   2500,    5000,    10000,   25000,
                                                                 100000, 250000, 1000000, 5000000, 30000000};

void sw_latencies_add(sw_latencies *latencies, int64_t duration_ns)
{
    size_t bucket = 0;
    while (bucket < SW_COUNT(bucket_bounds_us) && duration_ns > bucket_bounds_us[bucket] * SW_MICROSECOND)
        bucket++;
    sw_metric_add(&latencies->counts[bucket], 1);
    sw_metric_add(&latencies->total_ns, (uint64_t)duration_ns);
}

void sw_metric_describe(sw_buffer *out, const char *name, const char *type, const char *help)
{
    sw_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void sw_metric_put(sw_buffer *out, const char *name, uint64_t value, const char *help)
{
    sw_metric_describe(out, name, strcmp(strrchr(name, '_'), "_total") == 0 ? "counter" : "gauge", help);
    sw_buffer_printf(out, "%s %" PRIu64 "\n", name, value);
}

static void put_latencies(sw_buffer *out, const char *name, const sw_latencies *latencies, const char *help)
{
    sw_metric_describe(out, name, "histogram", help);
    uint64_t count = 0;
    for (size_t i = 0; i < SW_COUNT(bucket_bounds_us); i++) {
        count += latencies->counts[i];
        sw_buffer_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, (double)bucket_bounds_us[i] / 1e6, count);
    }
    count += latencies->counts[SW_LATENCY_BUCKETS - 1];
    sw_buffer_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.9f\n%s_count %" PRIu64 "\n", name, count, name,
                     (double)latencies->total_ns / 1e9, name, count);
}

static void put_requests(sw_collector *collector, sw_buffer *out)
{
    static const char *const outcomes[SW_OUTCOMES] = {"stored", "duplicate", "refused", "try_again", "abandoned"};
    const sw_metrics *metrics = &collector->metrics;
    sw_metric_describe(out, "stackwell_uploads_total", "counter", "Uploads, by how they ended.");
    for (size_t i = 0; i < SW_OUTCOMES; i++)
        sw_buffer_printf(out, "stackwell_uploads_total{outcome=\"%s\"} %" PRIu64 "\n", outcomes[i],
                         (uint64_t)metrics->uploads[i]);
    sw_metric_put(out, "stackwell_upload_bytes_total", metrics->upload_bytes,
                  "Bytes of uploads' bodies, as they were sent.");
    put_latencies(out, "stackwell_upload_duration_seconds", &metrics->upload_latencies,
                  "From an upload's last byte to its reply.");
    sw_metric_put(out, "stackwell_uploads_queued", sw_workers_queued(collector->upload_workers),
                  "Uploads waiting for a thread.");
    put_latencies(out, "stackwell_query_duration_seconds", &metrics->query_latencies,
                  "From a query's arrival to its reply.");
    sw_metric_put(out, "stackwell_queries_queued", sw_workers_queued(collector->query_workers),
                  "Queries waiting for a thread.");

    sw_metric_describe(out, "stackwell_http_responses_total", "counter", "Replies, by HTTP status.");
    for (size_t code = 0; code < SW_HTTP_STATUS_END; code++) {
        if (metrics->responses[code])
            sw_buffer_printf(out, "stackwell_http_responses_total{code=\"%zu\"} %" PRIu64 "\n", code,
                             (uint64_t)metrics->responses[code]);
    }
    sw_metric_put(out, "stackwell_http_open_requests", collector->open_requests,
                  "Requests begun and not yet answered.");
    sw_metric_put(out, "stackwell_http_connections", sw_connections_count(collector->connections), "Open connections.");
    sw_metric_put(out, "stackwell_http_slow_connections_total", metrics->connections_timed_out,
                  "Connections closed for taking too long over a request or its reply.");
    sw_metric_put(out, "stackwell_event_streams", sw_events_listener_count(collector->events),
                  "Open streams of events.");
}

static void put_store(const sw_collector *collector, sw_buffer *out)
{
    sw_store_stats stats =
        collector->store ? sw_store_get_stats(collector->store) : sw_source_get_stats(collector->source);
    sw_metric_put(out, "stackwell_store_partitions", stats.partitions, "Pairs of tenant and service.");
    sw_metric_put(out, "stackwell_store_head_bytes", stats.head_bytes,
                  "Memory held by uploads that are not yet sealed.");
    sw_metric_put(out, "stackwell_store_chunks", stats.chunks, "Sealed chunks.");
    sw_metric_put(out, "stackwell_store_chunk_bytes", stats.chunk_bytes, "Disk used by chunks.");
    sw_metric_put(out, "stackwell_store_journal_bytes", stats.journal_bytes, "Disk used by the journal.");
    sw_metric_put(out, "stackwell_store_file_bytes", stats.blob_bytes, "Disk used by crash reports and symbols.");
    sw_metric_put(out, "stackwell_store_cache_bytes", stats.cache_bytes, "Memory held by chunks' decoded tables.");
    sw_metric_put(out, "stackwell_store_damaged", stats.damaged,
                  "Chunks and journal records that recovery could not read.");
    sw_metric_put(out, "stackwell_store_journal_syncs_total", stats.journal_syncs, "Syncs of the journal.");
    sw_metric_put(out, "stackwell_store_seals_total", stats.seals, "Heads sealed into chunks.");
    sw_metric_put(out, "stackwell_store_compactions_total", stats.compactions, "Merges of chunks.");
    sw_metric_put(out, "stackwell_store_expired_chunks_total", stats.expired_chunks,
                  "Chunks removed for age or for disk space.");
    sw_metric_put(out, "stackwell_store_maintenance_failures_total", stats.maintenance_failures,
                  "Failures to seal, compact or expire.");
    sw_metric_put(out, "stackwell_store_maintenance_due", stats.maintenance_due,
                  "1 while sealing or compaction runs or waits.");
    sw_metric_put(out, "stackwell_store_writable", stats.writable, "1 if the journal's last write succeeded.");
}

static void put_forwarder(sw_forwarder *forwarder, sw_buffer *out)
{
    sw_forwarder_stats stats = sw_forwarder_get_stats(forwarder);
    sw_metric_put(out, "stackwell_kafka_uploads_waiting", stats.uploads_waiting,
                  "Uploads stored and not yet aggregated.");
    sw_metric_put(out, "stackwell_kafka_outbox_messages", stats.outbox_messages, "Messages not yet delivered.");
    sw_metric_put(out, "stackwell_kafka_outbox_bytes", stats.outbox_bytes, "Disk used by messages not yet delivered.");
    sw_metric_put(out, "stackwell_kafka_messages_delivered_total", stats.messages_delivered,
                  "Messages the broker confirmed.");
    sw_metric_put(out, "stackwell_kafka_delivery_failures_total", stats.delivery_failures, "Deliveries that failed.");
    sw_metric_put(out, "stackwell_kafka_messages_refused_total", stats.messages_refused,
                  "Messages the broker will never take.");
    sw_metric_put(out, "stackwell_kafka_uploads_missed_total", stats.uploads_missed,
                  "Uploads that expired or were unreadable before they were aggregated.");
}

static void put_builder(const sw_builder_stats *stats, sw_buffer *out)
{
    static const char *const outcomes[SW_TAKEN_OUTCOMES] = {"stored", "duplicate", "refused", "lost"};
    sw_metric_describe(out, "stackwell_builder_messages_total", "counter",
                       "Messages taken from the topic, by how they ended.");
    for (size_t i = 0; i < SW_TAKEN_OUTCOMES; i++)
        sw_buffer_printf(out, "stackwell_builder_messages_total{outcome=\"%s\"} %" PRIu64 "\n", outcomes[i],
                         stats->taken[i]);
    sw_metric_put(out, "stackwell_builder_shards", stats->shards, "Shards that it is building.");
    sw_metric_put(out, "stackwell_builder_manifests_total", stats->manifests, "Manifests published.");
    sw_metric_put(out, "stackwell_builder_races_lost_total", stats->races_lost,
                  "Times that another builder published first.");
    sw_metric_put(out, "stackwell_builder_failures_total", stats->failures,
                  "Failures to open, build or publish a shard.");
    sw_metric_put(out, "stackwell_builder_aggregates_waiting", stats->aggregates_waiting,
                  "Uploads not yet aggregated, and messages not yet delivered.");
}

static void put_cluster(const sw_collector *collector, sw_buffer *out)
{
    static const char *const operations[SW_BUCKET_OPERATIONS] = {"get", "put", "list", "delete"};
    sw_cluster_stats stats = sw_cluster_get_stats(collector->cluster);
    sw_metric_describe(out, "stackwell_bucket_requests_total", "counter", "Requests to S3.");
    for (size_t i = 0; i < SW_BUCKET_OPERATIONS; i++)
        sw_buffer_printf(out, "stackwell_bucket_requests_total{operation=\"%s\"} %" PRIu64 "\n", operations[i],
                         stats.bucket.requests[i]);
    sw_metric_put(out, "stackwell_bucket_failures_total", stats.bucket.failures, "Requests to S3 that failed.");
    sw_metric_put(out, "stackwell_bucket_sent_bytes_total", stats.bucket.sent_bytes, "Bytes written to S3.");
    sw_metric_put(out, "stackwell_bucket_received_bytes_total", stats.bucket.received_bytes, "Bytes read from S3.");
    sw_metric_put(out, "stackwell_bucket_cache_bytes", stats.cache.bytes, "Disk used by the cache of chunks.");
    sw_metric_put(out, "stackwell_bucket_chunk_reads_total", stats.cache.misses, "Requests to S3 for parts of chunks.");
    int64_t complete_until_ns = sw_source_complete_until(collector->source);
    if (sw_collector_only_builds(collector)) {
        put_builder(&stats.builder, out);
        complete_until_ns = stats.builder.complete_until_ns;
    }
    if (complete_until_ns != SW_ABSENT)
        sw_metric_put(out, "stackwell_cluster_delay_seconds",
                      (uint64_t)(SW_MAX(sw_clock_now() - complete_until_ns, 0) / SW_SECOND),
                      "The age of the oldest upload that it may lack.");
}

static void put_process(sw_buffer *out)
{
    sw_metric_put(out, "stackwell_memory_bytes", sw_memory_in_use(), "Memory counted against --max-memory.");
    sw_metric_put(out, "stackwell_memory_limit_bytes", sw_memory_limit(), "The value of --max-memory.");
    sw_metric_put(out, "process_resident_memory_bytes", sw_resident_bytes(), "Resident memory.");
    struct timespec cpu = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    sw_metric_describe(out, "process_cpu_seconds_total", "counter", "User and system CPU time.");
    sw_buffer_printf(out, "process_cpu_seconds_total %lld.%09ld\n", (long long)cpu.tv_sec, cpu.tv_nsec);
    sw_metric_describe(out, "stackwell_build_info", "gauge", "Always 1.");
    sw_buffer_printf(out, "stackwell_build_info{version=\"" SW_VERSION "\"} 1\n");
}

void sw_metrics_write(sw_collector *collector, sw_buffer *out)
{
    put_requests(collector, out);
    put_store(collector, out);
    if (collector->forwarder)
        put_forwarder(collector->forwarder, out);
    if (collector->cluster)
        put_cluster(collector, out);
    sw_subsystems_write_metrics(collector, out);
    put_process(out);
}
