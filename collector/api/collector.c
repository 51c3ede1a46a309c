#include "api/collector.h"

#include "api/route_table.h"
#include "base/clock.h"
#include "base/resident.h"
#include "crash/grouping/upgrade.h"
#include "crash/triage/triage.h"
#include "symbols/symbol_store.h"
#include "watch/findings/findings.h"

#define KEEP_ALIVE_INTERVAL (15 * SW_SECOND)
/* Making room costs every tenant some speed, so one that keeps asking for it must not get it all the time. */
#define MAKE_ROOM_INTERVAL (10 * SW_SECOND)

static sw_status start_notifier(sw_collector *self, sw_error *error)
{
    const sw_collector_options *options = &self->options;
    if (options->cluster && sw_cluster_get_settings(options->cluster)->role != SW_ROLE_QUERIER)
        return SW_OK;
    self->notifier = sw_notifier_create(self->findings, options->public_url ? options->public_url : options->own_url,
                                        options->cluster != NULL);
    return self->notifier ? sw_notifier_set_routes(self->notifier, &options->notifying, error) : SW_FAIL_MEMORY(error);
}

static sw_status start_watching(sw_collector *self, sw_error *error)
{
    self->watcher = sw_watcher_create(&(sw_watcher_options){.source = self->options.source,
                                                            .symbols = self->symbols,
                                                            .triage = self->triage,
                                                            .walks = self->walks,
                                                            .interval_ns = self->options.watch_interval_ns,
                                                            .is_shared = self->options.cluster != NULL,
                                                            .report = sw_findings_report,
                                                            .list_erased = sw_findings_list_erased,
                                                            .report_context = self->findings});
    return self->watcher ? sw_watcher_start(self->watcher, error) : SW_FAIL_MEMORY(error);
}

static sw_status start_features(sw_collector *self, sw_error *error)
{
    const sw_collector_options *options = &self->options;
    self->symbols = sw_symbol_store_create(options->source, sw_share_bytes(SW_SHARE_SYMBOL_CACHE));
    self->walks = sw_crash_walks_create(options->source, sw_share_bytes(SW_SHARE_CRASH_WALKS));
    self->triage = sw_triage_create(options->source, self->symbols, self->walks, sw_share_bytes(SW_SHARE_CRASH_VIEWS));
    if (!self->symbols || !self->walks || !self->triage)
        return SW_FAIL_MEMORY(error);
    self->ingest.symbols = self->symbols;
    SW_TRY(sw_symbol_fetcher_start(&options->symbol_servers, self->symbols, &self->symbol_fetcher, error));
    bool has_snapshots = !options->cluster || sw_cluster_get_settings(options->cluster)->role == SW_ROLE_QUERIER;
    if (has_snapshots)
        SW_TRY(sw_triage_start(self->triage, error));
    SW_TRY(sw_findings_start(options->source, &self->findings, error));
    SW_TRY(start_notifier(self, error));
    SW_TRY(sw_crash_upgrade_start(options->source, self->symbols, self->walks, &self->crash_upgrade, error));
    int64_t refresh_ns = options->cluster ? sw_refresh_interval_ns(sw_cluster_get_settings(options->cluster)) : 0;
    SW_TRY(sw_steering_start(sw_source_blobs(options->source), refresh_ns, &self->steering, error));
    SW_TRY(sw_crash_inbox_start(&self->ingest, options->source, self->symbols, &self->inbox, error));
    if (has_snapshots && options->watch_interval_ns)
        SW_TRY(start_watching(self, error));
    SW_TRY(sw_scraper_start(&options->scraping, &self->ingest, &self->scraper, error));
    if (!options->scraping.shares_discovered)
        return SW_OK;
    return sw_scrape_group_join(options->cluster, self->scraper, &self->scrape_group, error);
}

static sw_status start(sw_collector *self, const sw_collector_options *options, sw_error *error)
{
    *self = (sw_collector){.options = *options,
                           .only_builds =
                               options->cluster && sw_cluster_get_settings(options->cluster)->role == SW_ROLE_BUILDER,
                           .kept_metrics.lock = PTHREAD_MUTEX_INITIALIZER,
                           .events.lock = PTHREAD_MUTEX_INITIALIZER,
                           .ingest = {.sink = options->sink,
                                      .inflated_bytes_max = options->inflated_bytes_max,
                                      .keeps_secrets = options->keeps_secrets,
                                      .series = {options->tenant_series_max, {.lock = PTHREAD_MUTEX_INITIALIZER}},
                                      .announce = sw_events_announce,
                                      .announce_context = &self->events}};
    if (!self->only_builds)
        SW_TRY(start_features(self, error));

    sw_server_options served = {.routes = sw_route_groups,
                                .request = {.sink = options->sink,
                                            .source = options->source,
                                            .symbols = self->symbols,
                                            .walks = self->walks,
                                            .triage = self->triage,
                                            .inflated_bytes_max = options->inflated_bytes_max,
                                            .collector = self},
                                .ingest = &self->ingest,
                                .limits = options->limits,
                                .access = options->access};
    if (self->only_builds)
        served.quick_only_reason = "this is a builder; send uploads to a gateway, and queries to a querier";
    SW_TRY(sw_server_start(&self->server, &served, error));
    return sw_port_start(&self->server, &options->endpoint, &self->port, error);
}

sw_status sw_collector_start(sw_collector *self, const sw_collector_options *options, sw_error *error)
{
    sw_status status = start(self, options, error);
    if (status != SW_OK)
        sw_collector_stop(self);
    return status;
}

/* Heads and caches keep their shares however idle the collector is, so without this a large request could be told to
 * retry for ever. */
static void make_room_if_needed(sw_collector *self, int64_t now_ns)
{
    if (self->only_builds || now_ns < self->may_make_room_ns || !sw_memory_take_unmet_need())
        return;
    self->may_make_room_ns = now_ns + MAKE_ROOM_INTERVAL;
    sw_symbol_store_empty_cache(self->symbols);
    sw_crash_views_trim(sw_triage_views(self->triage), 0);
    sw_source_empty_cache(self->options.source);
    if (self->options.store)
        sw_store_make_room(self->options.store);
    if (self->options.cluster)
        sw_cluster_make_room(self->options.cluster);
}

void sw_collector_tick(sw_collector *self)
{
    sw_port_sweep(self->port);
    sw_resident_charge_rest();
    int64_t now_ns = sw_clock_monotonic();
    make_room_if_needed(self, now_ns);
    if (now_ns >= self->keep_alive_due_ns) {
        self->keep_alive_due_ns = now_ns + KEEP_ALIVE_INTERVAL;
        sw_events_keep_alive(&self->events);
    }
}

static void release_kept_metrics(void *kept)
{
    sw_buffer_free(&((sw_kept_metrics *)kept)->text);
}

void sw_collector_stop(sw_collector *self)
{
    self->server.stopping = true; /* first, so that whoever sees a stream end also finds the collector not ready */
    sw_events_close(&self->events);
    sw_server_drain(&self->server);
    sw_port_stop_listening(self->port);
    sw_server_cancel(&self->server);
    sw_port_stop(self->port);
    sw_server_stop(&self->server);
    sw_watcher_destroy(self->watcher);
    sw_scrape_group_leave(self->scrape_group);
    sw_scraper_stop(self->scraper);
    sw_crash_inbox_stop(self->inbox);
    sw_steering_stop(self->steering);
    sw_crash_upgrade_stop(self->crash_upgrade);
    sw_registry_free(&self->kept_metrics, release_kept_metrics);
    sw_notifier_destroy(self->notifier);
    sw_findings_stop(self->findings);
    sw_triage_destroy(self->triage);
    sw_crash_walks_destroy(self->walks);
    sw_symbol_fetcher_stop(self->symbol_fetcher);
    sw_symbol_store_destroy(self->symbols);
    sw_series_limit_free(&self->ingest.series);
    sw_memory_set_standing(0);
}
