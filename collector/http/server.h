/* What all requests share, whichever transport brought them. Uploads and queries each have workers of their own, so
 * that a heavy query never holds up an upload. */
#pragma once

#include <semaphore.h>

#include "base/registry.h"
#include "base/worker_pool.h"
#include "http/access.h"
#include "http/exchange_log.h"
#include "http/router.h"
#include "ingest/ingest.h"

/* Of one tenant, waiting for a thread. */
#define SW_UPLOADS_QUEUED_MAX 2048
#define SW_QUERIES_QUEUED_MAX 256

typedef struct {
    size_t body_bytes_max;
    int64_t idle_timeout_ns;          /* without a byte in either direction */
    int64_t request_timeout_ns;       /* to receive one request, and again to send its reply */
    int64_t query_timeout_ns;         /* from its arrival, and anew when a heavy one's turn comes; 0 for none */
    uint64_t tenant_bytes_per_second; /* of uploads; 0 for no limit */
} sw_server_limits;

/* All that these point at outlives the server. */
typedef struct {
    const sw_route_group *const *routes; /* it ends with NULL */
    sw_request request;                  /* each begins as a copy of this, which has what the routes need */
    sw_ingest *ingest;
    const char *quick_only_reason; /* if set, only SW_ROUTE_QUICK is served, and the rest get this with a 404 */
    sw_server_limits limits;
    sw_access_rules access;
} sw_server_options;

/* It must not move. */
struct sw_server {
    sw_server_options options;
    sw_workers *workers[SW_ROUTE_KINDS]; /* NULL for the kinds that run on the connection's thread */
    sem_t
        large_reports; /* how many more may be worked on. Most of the reports' threads are there only to share syncs */
    sw_registry tenants;
    sw_request_counts counts;

    atomic_size_t open_requests; /* not counting those that are refused for `stopping` */
    atomic_size_t suspended;     /* channels that a worker or the journal will resume */
    atomic_bool stopping;        /* new requests are refused, except crash reports */
    atomic_bool cancelled;       /* open ones are too, and no channel is suspended any more */
};

/* It must be stopped whatever the result. */
sw_status sw_server_start(sw_server *server, const sw_server_options *options, sw_error *error);

/* Refuses new requests, except crash reports, and gives open ones some seconds to finish. Transports go on accepting
 * meanwhile. */
void sw_server_drain(sw_server *server);

/* Once transports refuse connections: ends the requests that are left. Crash reports that have arrived are stored. */
void sw_server_cancel(sw_server *server);

/* After its transports have stopped. It may also be zeroed. */
void sw_server_stop(sw_server *server);
