/* The running collector: every part above the store, and the one place where they are put together. */
#pragma once

#include "api/v1/events.h"
#include "base/registry.h"
#include "cluster/cluster.h"
#include "cluster/scrape_group.h"
#include "crash/inbox.h"
#include "http/port.h"
#include "scrape/scraper.h"
#include "steering/steering.h"
#include "symbols/servers/fetcher.h"
#include "watch/notify/notifier.h"
#include "watch/watcher.h"

/* All that these point at outlives the collector. */
typedef struct {
    sw_sink *sink; /* NULL for a builder */
    sw_source *source;
    sw_store *store;         /* NULL in a cluster */
    sw_forwarder *forwarder; /* NULL if nothing is forwarded */
    sw_cluster *cluster;     /* NULL for a single process */
    sw_port_options endpoint;
    sw_access_rules access;
    sw_server_limits limits;
    size_t inflated_bytes_max;
    bool keeps_secrets;
    size_t tenant_series_max; /* 0 for no limit */
    sw_scrape_settings scraping;
    sw_symbol_server_settings symbol_servers;
    int64_t watch_interval_ns; /* 0 for no watching */
    sw_notify_settings notifying;
    const char *public_url;              /* the dashboard's address, without a last slash; or NULL */
    const char *own_url;                 /* the same by its socket, for notifications if there is no other */
    const char *const *metric_functions; /* as sw_service_figures_query takes them */
    size_t metric_function_count;
} sw_collector_options;

/* A tenant's last figures for Prometheus. */
typedef struct {
    pthread_mutex_t lock;
    int64_t until_ns;
    sw_buffer text;
} sw_kept_metrics;

typedef struct {
    _Atomic uint64_t done;
    _Atomic uint64_t failed;
    atomic_uint failing; /* sources whose last reload failed */
} sw_reload_counts;

/* It must not move. */
typedef struct sw_collector {
    sw_collector_options options;
    bool only_builds; /* a builder answers only about its own health, and the pointers of the next group are NULL */

    struct sw_symbol_store *symbols;
    struct sw_crash_walks *walks;
    struct sw_triage *triage;
    struct sw_crash_upgrade *crash_upgrade;
    struct sw_findings *findings;
    sw_notifier *notifier; /* also NULL in a gateway */
    sw_watcher *watcher;   /* also NULL in a gateway, and without watching */
    sw_steering *steering;
    sw_crash_inbox *inbox;
    sw_symbol_fetcher *symbol_fetcher; /* also NULL without servers */
    sw_scraper *scraper;
    sw_scrape_group *scrape_group; /* NULL but in a gateway that discovers targets */

    sw_registry kept_metrics; /* of sw_kept_metrics */
    sw_reload_counts reloads;
    sw_events events;
    sw_ingest ingest;
    sw_server server;
    sw_port *port;

    int64_t keep_alive_due_ns;
    int64_t may_make_room_ns;
} sw_collector;

sw_status sw_collector_start(sw_collector *self, const sw_collector_options *options, sw_error *error);

/* Enforces deadlines and keeps streams alive. Call it about once a second. */
void sw_collector_tick(sw_collector *self);

/* Lets open requests finish, as sw_server_drain does, and frees every part. The store is still open. */
void sw_collector_stop(sw_collector *self);
