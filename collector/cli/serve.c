#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/trusted_clock.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/reload.h"
#include "forward/kafka_login.h"

#define LASTING_CAP_MIN ((uint64_t)16 << 20)

/* By default glibc maps and unmaps a usual upload's buffers each time, and later, having raised its thresholds by
 * itself, keeps tens of megabytes for each thread. */
static void tune_allocator(void)
{
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

static sw_store_options store_options(const sw_serve_settings *settings, const sw_serve_limits *limits)
{
    sw_store_options chosen = sw_store_options_default(settings->data, limits->memory_bytes_max);
    if (settings->head_bytes_max)
        chosen.head_bytes_max = settings->head_bytes_max;
    chosen.head_age_max_ns = settings->head_age_ns;
    chosen.retry_window_ns = settings->retry_window_ns;
    chosen.retention_ns = settings->retention_ns;
    chosen.retention_rules = limits->retention_rules.items;
    chosen.retention_rule_count = limits->retention_rules.count;
    chosen.disk_bytes_max = limits->disk_bytes_max;
    chosen.fits_disk = limits->fits_disk;
    chosen.tenant_services_max = (size_t)settings->tenant_services;
    chosen.forwarding = settings->kafka_brokers != NULL;
    return chosen;
}

static sw_forwarder_options forwarder_options(const sw_serve_settings *settings, uint64_t disk_bytes_max,
                                              const char *directory)
{
    /* The outbox counts towards --max-disk, and must not fill it. */
    uint64_t outbox_share = disk_bytes_max ? disk_bytes_max / 4 : UINT64_MAX;
    return (sw_forwarder_options){.directory = directory,
                                  .files = &sw_real_files,
                                  .brokers = settings->kafka_brokers,
                                  .topic = settings->kafka_topic,
                                  .properties = settings->kafka_properties.items,
                                  .property_count = settings->kafka_properties.count,
                                  .protobuf = strcmp(settings->kafka_format, "protobuf") == 0,
                                  .window_ns = settings->window_ns,
                                  .labels = settings->kafka_labels.items,
                                  .label_count = settings->kafka_labels.count,
                                  .top_functions = (size_t)settings->kafka_top_functions,
                                  .outbox_bytes_max = SW_MIN(settings->kafka_outbox_bytes, outbox_share)};
}

/* Reading it each second is also what keeps the trusted clock running. */
static void watch_clock(bool *is_doubted)
{
    int64_t jump_ns = sw_trusted_clock_read().jump_ns;
    bool doubts = llabs(jump_ns) > SW_JUMP_TRUSTED_AFTER;
    if (doubts && !*is_doubted)
        sw_log(
            SW_LOG_WARN,
            "the clock is %lld hours %s than when it was last trusted; data expires by it once that has lasted an hour",
            llabs(jump_ns) / SW_HOUR, jump_ns > 0 ? "later" : "earlier");
    *is_doubted = doubts;
}

/* Without a last slash. A socket on every interface has no address that others can open, so the machine's name stands
 * in for it. */
static void write_dashboard_url(const sw_serve_settings *settings, const char *address, char url[SW_PUBLIC_URL_SIZE])
{
    char host[HOST_NAME_MAX + 1] = "";
    if ((strncmp(address, "0.0.0.0:", 8) == 0 || strncmp(address, "[::]:", 5) == 0) &&
        gethostname(host, sizeof host) == 0)
        address = strrchr(address, ':');
    if (settings->public_url)
        (void)snprintf(url, SW_PUBLIC_URL_SIZE, "%s", settings->public_url);
    else
        (void)snprintf(url, SW_PUBLIC_URL_SIZE, "%s://%s%s", settings->tls_key ? "https" : "http", host, address);
    for (size_t size = strlen(url); size && url[size - 1] == '/';)
        url[--size] = '\0';
}

/* `chosen` has what the collector serves. */
static sw_status serve_until_signal(const sw_serve_settings *settings, sw_reloader *reloader,
                                    sw_collector_options chosen, const sigset_t *signals, sw_error *error)
{
    chosen.limits = (sw_server_limits){.body_bytes_max = settings->body_bytes_max,
                                       .idle_timeout_ns = settings->idle_timeout_ns,
                                       .request_timeout_ns = settings->request_timeout_ns,
                                       .query_timeout_ns = settings->query_timeout_ns,
                                       .tenant_bytes_per_second = settings->tenant_upload_rate};
    chosen.keeps_secrets = settings->keeps_secrets;
    chosen.inflated_bytes_max = settings->inflated_bytes_max;
    chosen.tenant_series_max = (size_t)settings->tenant_series;
    chosen.watch_interval_ns = settings->watch_interval_ns;
    chosen.scraping = sw_serve_scraping(settings);
    chosen.symbol_servers = sw_serve_symbol_servers(settings);
    sw_forwarder_options kafka = forwarder_options(settings, 0, NULL);
    chosen.notifying = sw_serve_notifying(settings);
    chosen.notifying.kafka = settings->kafka_brokers ? &kafka : NULL;
    char url[SW_PUBLIC_URL_SIZE];
    write_dashboard_url(settings, reloader->endpoint->listener.address, url);
    chosen.own_url = url;
    chosen.public_url = settings->public_url ? url : NULL;
    chosen.metric_functions = settings->metric_functions.items;
    chosen.metric_function_count = settings->metric_functions.count;
    sw_endpoint_hand_over(reloader->endpoint, &chosen);
    sw_collector collector;
    SW_TRY(sw_collector_start(&collector, &chosen, error));
    sw_log(SW_LOG_INFO, "stackwell " SW_VERSION " listening on %s://%s %s %s", settings->tls_key ? "https" : "http",
           reloader->endpoint->listener.address, chosen.cluster ? "as a" : "with its data in",
           chosen.cluster ? settings->role : settings->data);
    uint64_t cap = chosen.store ? sw_store_get_stats(chosen.store).disk_bytes_max : 0;
    sw_log(SW_LOG_INFO, "using at most %zu MiB of memory%s", sw_memory_limit() >> 20,
           cap ? sw_path_make(" and %" PRIu64 " MiB of disk", cap >> 20).text : "");

    bool clock_is_doubted = false;
    int received = 0;
    while ((received = sigtimedwait(signals, NULL, &(struct timespec){.tv_sec = 1})) < 0 || received == SIGHUP) {
        sw_reloader_look(reloader, &collector, received == SIGHUP);
        watch_clock(&clock_is_doubted);
        sw_collector_tick(&collector);
    }
    sw_log(SW_LOG_INFO, "stopping on SIG%s", sigabbrev_np(received));
    sw_collector_stop(&collector);
    return SW_OK;
}

static sw_status serve_in_cluster(const sw_serve_settings *settings, const sw_serve_limits *limits, sw_role role,
                                  sw_reloader *reloader, const sigset_t *signals, sw_error *error)
{
    sw_cluster_settings chosen = {.role = role,
                                  .bucket = {settings->bucket, settings->s3_region, settings->s3_access_key,
                                             settings->s3_secret_key, settings->s3_session_token,
                                             settings->s3_credentials, settings->s3_addressing},
                                  .directory = settings->data,
                                  .cache_bytes_max = settings->cache_bytes,
                                  .upload_topic = settings->upload_topic,
                                  .new_shard_count = (size_t)settings->shards,
                                  .delay_ns = settings->delay_ns,
                                  .spreads = settings->spreads.items,
                                  .spread_count = settings->spreads.count,
                                  .spread_after_ns = settings->spread_after_ns,
                                  .store = store_options(settings, limits),
                                  .kafka = forwarder_options(settings, limits->disk_bytes_max, NULL)};
    sw_cluster *cluster = NULL;
    SW_TRY(sw_cluster_join(&chosen, &cluster, error));
    sw_status status = serve_until_signal(settings, reloader,
                                          (sw_collector_options){.sink = sw_cluster_sink(cluster),
                                                                 .source = sw_cluster_source(cluster),
                                                                 .cluster = cluster},
                                          signals, error);
    sw_cluster_leave(cluster);
    return status;
}

static sw_status serve(const sw_serve_settings *settings, const sw_serve_limits *limits, sw_reloader *reloader,
                       const sigset_t *signals, sw_error *error)
{
    sw_role role;
    if (sw_serve_role(settings, &role))
        return serve_in_cluster(settings, limits, role, reloader, signals, error);
    sw_store *store = NULL;
    sw_store_options stored = store_options(settings, limits);
    SW_TRY(sw_store_open(&stored, &store, error));
    sw_forwarder *forwarder = NULL;
    sw_path directory = sw_path_make("%s/forward", settings->data);
    uint64_t cap = sw_store_get_stats(store).disk_bytes_max;
    /* The cap rises when a file system that was full at the start has room again, and the outbox's share does not. */
    uint64_t lasting_cap = SW_MIN(SW_MAX(cap, LASTING_CAP_MIN), limits->disk_bytes_max);
    sw_forwarder_options forwarded = forwarder_options(settings, lasting_cap, directory.text);
    sw_status status = settings->kafka_brokers ? sw_forwarder_start(&forwarded, store, &forwarder, error) : SW_OK;
    if (status == SW_OK)
        status = serve_until_signal(
            settings, reloader,
            (sw_collector_options){
                .sink = sw_store_sink(store), .source = sw_store_source(store), .store = store, .forwarder = forwarder},
            signals, error);
    if (forwarder)
        sw_forwarder_stop(forwarder);
    sw_error closing;
    sw_status closed = sw_store_close(store, &closing);
    if (closed == SW_OK)
        return status;
    sw_error_locate(&closing, "the newest data stays in the journal until the next start");
    if (status == SW_OK)
        return SW_FAIL(error, closed, "%s", closing.detail);
    sw_log(SW_LOG_ERROR, "%s", closing.detail);
    return status;
}

static int run_within(const sw_invocation *invocation, const sw_serve_limits *limits, sw_error *error)
{
    const sw_serve_settings *settings = invocation->settings;
    sw_log_set_json(settings->json);
    tune_allocator();
    sw_memory_set_limit(limits->memory_bytes_max);

    /* Blocked before any thread starts, so that only this one takes them. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    sw_endpoint endpoint;
    sw_reloader reloader;
    sw_reloader_open(&reloader, invocation, &endpoint);
    sw_status status = sw_endpoint_open(&endpoint, settings, error);
    if (status == SW_OK && settings->kafka_username_file)
        status = sw_kafka_login_load(settings->kafka_username_file, settings->kafka_password_file, error);
    if (status == SW_OK)
        status = serve(settings, limits, &reloader, &signals, error);
    sw_endpoint_close(&endpoint);
    sw_reloader_close(&reloader);
    if (status != SW_OK)
        return SW_EXIT_FAILURE;
    sw_log(SW_LOG_INFO, "stopped");
    return 0;
}

static int run(const sw_invocation *invocation, sw_error *error)
{
    const sw_serve_settings *settings = invocation->settings;
    sw_serve_limits limits = {0};
    bool is_valid =
        sw_serve_settings_check(settings, error) == SW_OK && sw_serve_limits_resolve(settings, &limits, error) == SW_OK;
    int exit_status = is_valid ? run_within(invocation, &limits, error) : SW_EXIT_USAGE;
    SW_VEC_FREE(&limits.retention_rules);
    return exit_status;
}

const sw_command sw_command_serve = {
    .name = "serve",
    .summary = "Run the collector",
    .description = "Runs the collector: it stores uploads, answers queries, and can send aggregates to Kafka.\n"
                   "SIGTERM or Ctrl-C finishes open requests, seals the newest data and empties the journal.\n",
    .examples = "  stackwell serve\n"
                "  stackwell serve --listen 0.0.0.0:4040 --tokens tokens.txt --data /var/lib/stackwell\n"
                "  stackwell serve --kafka-brokers kafka:9093 --kafka-property security.protocol=ssl\n",
    .options = sw_serve_options,
    .option_count = SW_SERVE_OPTION_COUNT,
    .settings_size = sizeof(sw_serve_settings),
    .run_invocation = run,
};
