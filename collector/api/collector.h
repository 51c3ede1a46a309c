/* What the parts of a running server share. */
#pragma once

#include <stdatomic.h>

#include "api/metrics.h"
#include "api/subsystem.h"
#include "cluster/cluster.h"
#include "http/access.h"
#include "http/tenants.h"
#include "scrape/targets.h"

typedef struct {
    size_t body_bytes_max;
    size_t inflated_bytes_max;
    int64_t idle_timeout_ns;    /* without a byte in either direction */
    int64_t request_timeout_ns; /* to receive one request, and again to send its reply */
    int64_t query_timeout_ns;   /* from its arrival, time in the queue included; 0 for none */
    sw_tenant_limits tenant;
} sw_server_limits;

typedef struct sw_collector {
    sw_sink *sink; /* NULL for a builder */
    sw_source *source;
    sw_store *store;         /* NULL in a cluster */
    sw_forwarder *forwarder; /* NULL if nothing is forwarded */
    sw_cluster *cluster;     /* NULL for a single process */
    sw_server_limits limits;
    sw_access_rules access;
    sw_scrape_settings scraping;
    sw_tenants *tenants;
    struct sw_symbol_store *symbols; /* set by its subsystem */
    struct sw_crash_walks *walks;

    struct sw_workers *upload_workers;
    struct sw_workers *query_workers;
    struct sw_workers *write_workers;
    struct sw_workers *report_workers;
    struct sw_connections *connections;
    struct sw_events *events;
    sw_metrics metrics;
    void *subsystem_states[SW_SUBSYSTEMS_MAX];
    size_t subsystems_started;

    atomic_size_t open_requests; /* not counting those that came after `stopping` */
    atomic_size_t suspended;     /* connections that a worker or the journal will resume */
    atomic_bool stopping;        /* new requests are refused */
    atomic_bool cancelled;       /* open ones are too, and no connection is suspended any more */
} sw_collector;

/* A builder answers only about its own health. */
static inline bool sw_collector_only_builds(const sw_collector *collector)
{
    return collector->cluster && sw_cluster_get_settings(collector->cluster)->role == SW_ROLE_BUILDER;
}
