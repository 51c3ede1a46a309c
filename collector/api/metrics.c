#include "api/metrics.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/resident.h"
#include "base/version.h"
#include "symbols/symbol_store.h"

void sw_metrics_describe(sw_buffer *out, const char *name, const char *type, const char *help)
{
    sw_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* A whole metric that has no labels. By Prometheus's convention, a name that ends in _total is a counter. */
static void put_metric(sw_buffer *out, const char *name, uint64_t value, const char *help)
{
    sw_metrics_describe(out, name, strcmp(strrchr(name, '_'), "_total") == 0 ? "counter" : "gauge", help);
    sw_buffer_printf(out, "%s %" PRIu64 "\n", name, value);
}

static void put_latencies(sw_buffer *out, const char *name, const sw_latencies *latencies, const char *help)
{
    sw_metrics_describe(out, name, "histogram", help);
    uint64_t count = 0;
    for (size_t i = 0; i < SW_COUNT(sw_latency_bounds_us); i++) {
        count += latencies->counts[i];
        sw_buffer_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, (double)sw_latency_bounds_us[i] / 1e6, count);
    }
    count += latencies->counts[SW_LATENCY_BUCKETS - 1];
    sw_buffer_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.9f\n%s_count %" PRIu64 "\n", name, count, name,
                     (double)latencies->total_ns / 1e9, name, count);
}

static void put_requests(const sw_collector *collector, sw_buffer *out)
{
    static const char *const outcomes[SW_OUTCOMES] = {"stored", "duplicate", "refused", "try_again", "abandoned"};
    const sw_server *server = &collector->server;
    const sw_request_counts *counts = &server->counts;
    sw_metrics_describe(out, "stackwell_uploads_total", "counter", "Uploads, by how they ended.");
    for (size_t i = 0; i < SW_OUTCOMES; i++)
        sw_buffer_printf(out, "stackwell_uploads_total{outcome=\"%s\"} %" PRIu64 "\n", outcomes[i],
                         (uint64_t)counts->uploads[i]);
    put_metric(out, "stackwell_upload_bytes_total", counts->upload_bytes,
               "Bytes of uploads' bodies, as they were sent.");
    put_latencies(out, "stackwell_upload_duration_seconds", &counts->upload_latencies,
                  "From an upload's last byte to its reply.");
    put_metric(out, "stackwell_uploads_queued", sw_workers_queued(server->workers[SW_ROUTE_UPLOAD]),
               "Uploads waiting for a thread.");
    put_latencies(out, "stackwell_query_duration_seconds", &counts->query_latencies,
                  "From a query's arrival to its reply.");
    put_metric(out, "stackwell_queries_queued", sw_workers_queued(server->workers[SW_ROUTE_QUERY]),
               "Queries waiting for a thread.");

    sw_metrics_describe(out, "stackwell_http_responses_total", "counter", "Replies, by HTTP status.");
    for (size_t code = 0; code < SW_HTTP_STATUS_END; code++) {
        if (counts->responses[code])
            sw_buffer_printf(out, "stackwell_http_responses_total{code=\"%zu\"} %" PRIu64 "\n", code,
                             (uint64_t)counts->responses[code]);
    }
    put_metric(out, "stackwell_http_open_requests", server->open_requests, "Requests begun and not yet answered.");
    const sw_occupancy *occupancy = sw_port_occupancy(collector->port);
    put_metric(out, "stackwell_http_connections", occupancy->connections, "Open connections.");
    put_metric(out, "stackwell_http_slow_connections_total", occupancy->timed_out,
               "Connections and HTTP/2 streams closed for taking too long over a request or its reply.");
    put_metric(out, "stackwell_http_floods_total", occupancy->floods,
               "HTTP/2 connections closed for a flood of frames that ask for nothing.");
    put_metric(out, "stackwell_event_streams", collector->events.count, "Open streams of events.");
}

static void put_store(const sw_collector_options *options, sw_buffer *out)
{
    sw_store_stats stats = options->store ? sw_store_get_stats(options->store) : sw_source_get_stats(options->source);
    put_metric(out, "stackwell_store_partitions", stats.partitions, "Pairs of tenant and service.");
    put_metric(out, "stackwell_store_head_bytes", stats.head_bytes, "Memory held by uploads that are not yet sealed.");
    put_metric(out, "stackwell_store_chunks", stats.chunks, "Sealed chunks.");
    put_metric(out, "stackwell_store_chunk_bytes", stats.chunk_bytes, "Disk used by chunks.");
    put_metric(out, "stackwell_store_journal_bytes", stats.journal_bytes, "Disk used by the journal.");
    put_metric(out, "stackwell_store_file_bytes", stats.blob_bytes, "Disk used by crash reports and symbols.");
    put_metric(out, "stackwell_store_cache_bytes", stats.cache_bytes, "Memory held by chunks' decoded tables.");
    put_metric(out, "stackwell_store_damaged", stats.damaged,
               "Chunks and journal records that recovery could not read.");
    put_metric(out, "stackwell_store_journal_syncs_total", stats.journal_syncs, "Syncs of the journal.");
    put_metric(out, "stackwell_store_seals_total", stats.seals, "Heads sealed into chunks.");
    put_metric(out, "stackwell_store_compactions_total", stats.compactions, "Merges of chunks.");
    put_metric(out, "stackwell_store_expired_chunks_total", stats.expired_chunks,
               "Chunks removed for age or for disk space.");
    put_metric(out, "stackwell_store_maintenance_failures_total", stats.maintenance_failures,
               "Failures to seal, compact or expire.");
    put_metric(out, "stackwell_store_maintenance_due", stats.maintenance_due,
               "1 while sealing or compaction runs or waits.");
    put_metric(out, "stackwell_store_writable", stats.writable, "1 if uploads can be stored.");
    put_metric(out, "stackwell_store_max_disk_bytes", stats.disk_bytes_max, "The disk cap in force; 0 for none.");
}

static void put_forwarder(sw_forwarder *forwarder, sw_buffer *out)
{
    sw_forwarder_stats stats = sw_forwarder_get_stats(forwarder);
    put_metric(out, "stackwell_kafka_uploads_waiting", stats.uploads_waiting, "Uploads stored and not yet aggregated.");
    put_metric(out, "stackwell_kafka_outbox_messages", stats.outbox_messages, "Messages not yet delivered.");
    put_metric(out, "stackwell_kafka_outbox_bytes", stats.outbox_bytes, "Disk used by messages not yet delivered.");
    put_metric(out, "stackwell_kafka_messages_delivered_total", stats.messages_delivered,
               "Messages the broker confirmed.");
    put_metric(out, "stackwell_kafka_delivery_failures_total", stats.delivery_failures, "Deliveries that failed.");
    put_metric(out, "stackwell_kafka_messages_refused_total", stats.messages_refused,
               "Messages the broker will never take.");
    put_metric(out, "stackwell_kafka_uploads_missed_total", stats.uploads_missed,
               "Uploads that expired or were unreadable before they were aggregated.");
}

static void put_builder(const sw_builder_stats *stats, sw_buffer *out)
{
    static const char *const outcomes[SW_TAKEN_OUTCOMES] = {"stored", "duplicate", "refused", "lost"};
    sw_metrics_describe(out, "stackwell_builder_messages_total", "counter",
                        "Messages taken from the topic, by how they ended.");
    for (size_t i = 0; i < SW_TAKEN_OUTCOMES; i++)
        sw_buffer_printf(out, "stackwell_builder_messages_total{outcome=\"%s\"} %" PRIu64 "\n", outcomes[i],
                         stats->taken[i]);
    put_metric(out, "stackwell_builder_shards", stats->shards, "Shards that it is building.");
    put_metric(out, "stackwell_builder_manifests_total", stats->manifests, "Manifests published.");
    put_metric(out, "stackwell_builder_races_lost_total", stats->races_lost,
               "Times that another builder published first.");
    put_metric(out, "stackwell_builder_failures_total", stats->failures, "Failures to open, build or publish a shard.");
    put_metric(out, "stackwell_builder_aggregates_waiting", stats->aggregates_waiting,
               "Uploads not yet aggregated, and messages not yet delivered.");
}

static void put_cluster(const sw_collector *collector, sw_buffer *out)
{
    static const char *const operations[SW_BUCKET_OPERATIONS] = {"get", "put", "list", "delete"};
    sw_cluster_stats stats = sw_cluster_get_stats(collector->options.cluster);
    sw_metrics_describe(out, "stackwell_bucket_requests_total", "counter", "Requests to S3.");
    for (size_t i = 0; i < SW_BUCKET_OPERATIONS; i++)
        sw_buffer_printf(out, "stackwell_bucket_requests_total{operation=\"%s\"} %" PRIu64 "\n", operations[i],
                         stats.bucket.requests[i]);
    put_metric(out, "stackwell_bucket_failures_total", stats.bucket.failures, "Requests to S3 that failed.");
    put_metric(out, "stackwell_bucket_sent_bytes_total", stats.bucket.sent_bytes, "Bytes written to S3.");
    put_metric(out, "stackwell_bucket_received_bytes_total", stats.bucket.received_bytes, "Bytes read from S3.");
    put_metric(out, "stackwell_bucket_cache_bytes", stats.cache.bytes, "Disk used by the cache of chunks.");
    put_metric(out, "stackwell_bucket_chunk_reads_total", stats.cache.misses, "Requests to S3 for parts of chunks.");
    int64_t complete_until_ns = sw_source_complete_until(collector->options.source);
    if (collector->only_builds) {
        put_builder(&stats.builder, out);
        complete_until_ns = stats.builder.complete_until_ns;
    } else {
        put_metric(out, "stackwell_gateway_topic_bytes_total", stats.dispatcher.topic_bytes,
                   "Bytes of the messages that Kafka has confirmed.");
        put_metric(out, "stackwell_gateway_dictionary_uploads_total", stats.dispatcher.dictionaries.uploads,
                   "Uploads whose messages refer to a dictionary.");
        put_metric(out, "stackwell_gateway_dictionary_bytes", stats.dispatcher.dictionaries.bytes,
                   "Memory that dictionaries and their drafts take.");
    }
    if (complete_until_ns != SW_ABSENT)
        put_metric(out, "stackwell_cluster_delay_seconds",
                   (uint64_t)(SW_MAX(sw_clock_now() - complete_until_ns, 0) / SW_SECOND),
                   "The age of the oldest upload that it may lack.");
}

static void put_symbols_and_crashes(const sw_collector *collector, sw_buffer *out)
{
    put_metric(out, "stackwell_symbol_cache_bytes", sw_symbol_store_cache_bytes(collector->symbols),
               "Memory that loaded symbols take.");
    const sw_crash_inbox_counts *reports = sw_crash_inbox_get_counts(collector->inbox);
    put_metric(out, "stackwell_crash_reports_waiting", reports->waiting, "Crash reports that are not yet processed.");
    put_metric(out, "stackwell_envelope_items_unreadable_total", collector->ingest.unreadable_items,
               "Items of Sentry's envelopes that were left out because they could not be read.");
    put_metric(out, "stackwell_crash_reports_processed_total", reports->processed,
               "Crash reports that were processed.");
    put_metric(out, "stackwell_crash_reports_failed_total", reports->failed,
               "Crash reports that were acknowledged and kept, but could not be stored as crashes.");
}

void sw_metrics_put_label(sw_buffer *out, const char *name, sw_slice value)
{
    sw_buffer_printf(out, "%s%s=\"", out->size && out->data[out->size - 1] == '{' ? "" : ",", name);
    for (size_t i = 0; i < value.size; i++) {
        if (value.data[i] == '"' || value.data[i] == '\\' || value.data[i] == '\n')
            sw_buffer_put_byte(out, '\\');
        sw_buffer_put_byte(out, value.data[i] == '\n' ? 'n' : value.data[i]);
    }
    sw_buffer_put_byte(out, '"');
}

typedef struct {
    bool has_tenants;
    sw_buffer *out;
} target_writer;

/* /metrics is the same for every tenant, so where there are several a target is only a number. */
static void put_target_health(void *context, const sw_target_health *health)
{
    const target_writer *writer = context;
    sw_buffer *out = writer->out;
    for (const sw_scrape_health *each = health->profiles; each < health->profiles + health->profile_count; each++) {
        if (each->scrapes == 0)
            continue;
        sw_buffer_printf(out, "stackwell_scrape_up{target=\"%zu\",profile=\"%s\"", health->number, each->profile->name);
        if (!writer->has_tenants) {
            sw_metrics_put_label(out, "service", sw_labels_find(health->target->series, sw_text(SW_SERVICE_LABEL)));
            sw_metrics_put_label(out, "url", sw_text(health->target->url));
        }
        sw_buffer_printf(out, "} %d\n", !each->failed);
    }
}

static void put_scraper(sw_scraper *scraper, bool has_tenants, sw_buffer *out)
{
    sw_scraper_stats stats = sw_scraper_get_stats(scraper);
    if (!stats.is_in_use)
        return;
    put_metric(out, "stackwell_scrape_targets", stats.targets, "Targets that are scraped.");
    put_metric(out, "stackwell_scrapes_total", stats.scrapes, "Scrapes of one profile that have ended.");
    put_metric(out, "stackwell_scrape_failures_total", stats.failures, "Scrapes of which nothing was stored.");
    put_metric(out, "stackwell_discovery_failing_sources", stats.failing_sources,
               "Sources of targets that cannot be read.");
    put_metric(out, "stackwell_discovery_skipped_targets", stats.skipped_targets,
               "Discovered targets that cannot be used.");
    sw_metrics_describe(out, "stackwell_scrape_up", "gauge",
                        "Whether the last scrape of a target's profile was stored.");
    sw_scraper_visit_targets(scraper, put_target_health, &(target_writer){has_tenants, out});
}

static void put_findings(const sw_collector *collector, sw_buffer *out)
{
    sw_findings_stats findings = sw_findings_get_stats(collector->findings);
    put_metric(out, "stackwell_findings_total", findings.found, "Findings that this process has added.");
    put_metric(out, "stackwell_findings_dropped_total", findings.dropped, "Findings dropped for a tenant's limit.");
    static const struct {
        const char *name;
        const char *type;
        const char *help;
    } metrics[] = {
        {"stackwell_notifications_waiting", "gauge", "Events that a receiver has yet to take."},
        {"stackwell_notification_delay_seconds", "gauge", "How long the oldest of those has waited."},
        {"stackwell_notifications_delivered_total", "counter", "Events that a receiver took."},
        {"stackwell_notification_failures_total", "counter", "Tries that failed, and will be repeated."},
        {"stackwell_notifications_refused_total", "counter", "Events that a receiver will never take."},
    };
    for (size_t i = 0; collector->notifier && i < SW_COUNT(metrics); i++) {
        sw_metrics_describe(out, metrics[i].name, metrics[i].type, metrics[i].help);
        sw_receiver_stats stats;
        for (size_t position = 0; sw_notifier_get_stats(collector->notifier, position, &stats); position++) {
            uint64_t values[] = {stats.waiting, stats.oldest_seconds, stats.delivered, stats.failures, stats.refused};
            sw_buffer_printf(out, "%s{receiver=\"%s\"} %" PRIu64 "\n", metrics[i].name, stats.name, values[i]);
        }
    }
}

static void put_symbol_fetcher(sw_symbol_fetcher *fetcher, sw_buffer *out)
{
    static const char *const outcomes[SW_FETCH_OUTCOMES] = {"found", "missing", "refused", "failed"};
    sw_symbol_fetcher_stats stats = sw_symbol_fetcher_get_stats(fetcher);
    sw_metrics_describe(out, "stackwell_symbol_fetches_total", "counter",
                        "Files asked of symbol servers, by how that ended.");
    for (size_t i = 0; i < SW_FETCH_OUTCOMES; i++)
        sw_buffer_printf(out, "stackwell_symbol_fetches_total{outcome=\"%s\"} %" PRIu64 "\n", outcomes[i],
                         stats.requests[i]);
    put_metric(out, "stackwell_symbol_fetch_bytes_total", stats.bytes, "Bytes that symbol servers sent.");
    put_metric(out, "stackwell_symbol_lookups", stats.remembered,
               "Builds and source files whose lookup is remembered.");
    put_metric(out, "stackwell_symbol_lookups_dropped_total", stats.dropped, "Lookups for which a tenant had no room.");
    put_metric(out, "stackwell_symbol_servers_down", stats.servers_down,
               "Symbol servers that did not answer when last asked.");
}

static void put_process(sw_buffer *out)
{
    put_metric(out, "stackwell_memory_bytes", sw_memory_in_use(), "Memory counted against --max-memory.");
    put_metric(out, "stackwell_memory_limit_bytes", sw_memory_limit(), "The value of --max-memory.");
    put_metric(out, "process_resident_memory_bytes", sw_resident_bytes(), "Resident memory.");
    struct timespec cpu = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    sw_metrics_describe(out, "process_cpu_seconds_total", "counter", "User and system CPU time.");
    sw_buffer_printf(out, "process_cpu_seconds_total %lld.%09ld\n", (long long)cpu.tv_sec, cpu.tv_nsec);
    sw_metrics_describe(out, "stackwell_build_info", "gauge", "Always 1.");
    sw_buffer_printf(out, "stackwell_build_info{version=\"" SW_VERSION "\"} 1\n");
}

static void put_watcher(const sw_watcher *watcher, sw_buffer *out)
{
    sw_watcher_stats stats = sw_watcher_get_stats(watcher);
    put_metric(out, "stackwell_watch_passes_total", stats.passes, "Passes that looked for findings.");
    put_metric(out, "stackwell_watch_failures_total", stats.failures,
               "Services or tenants that a pass could not judge, and left for the next.");
    put_metric(out, "stackwell_watch_last_pass_timestamp_seconds", (uint64_t)(stats.last_pass_ns / SW_SECOND),
               "When the last pass ended; before the first, when watching began.");
    put_metric(out, "stackwell_watch_cpu_milliseconds_total", stats.cpu_ns / SW_MILLISECOND, "CPU time of the passes.");
}

static void put_reloads(const sw_reload_counts *reloads, sw_buffer *out)
{
    put_metric(out, "stackwell_reloads_total", reloads->done,
               "Times that tokens, a certificate or options were taken up.");
    put_metric(out, "stackwell_reload_failures_total", reloads->failed, "Times that the earlier ones stayed instead.");
    put_metric(out, "stackwell_reload_failing", reloads->failing, "Those of the three whose last reload failed.");
}

void sw_metrics_write(const sw_collector *collector, sw_buffer *out)
{
    const sw_collector_options *options = &collector->options;
    put_requests(collector, out);
    put_store(options, out);
    if (options->forwarder)
        put_forwarder(options->forwarder, out);
    if (options->cluster)
        put_cluster(collector, out);
    if (!collector->only_builds)
        put_symbols_and_crashes(collector, out);
    if (collector->findings)
        put_findings(collector, out);
    if (collector->watcher)
        put_watcher(collector->watcher, out);
    put_scraper(collector->scraper, options->scraping.has_tenants, out);
    if (collector->symbol_fetcher)
        put_symbol_fetcher(collector->symbol_fetcher, out);
    put_reloads(&collector->reloads, out);
    put_process(out);
}
