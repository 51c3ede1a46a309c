#include "http/server.h"

#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/v1/events.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/resident.h"
#include "base/worker_pool.h"
#include "http/connections.h"
#include "http/exchange.h"
#include "http/request_head.h"
#include "symbols/symbol_store.h"

/* A sender that waits much longer gives up and sends again, which only adds to the load. */
#define UPLOAD_WAIT_MAX (2 * SW_SECOND)
#define KEEP_ALIVE_INTERVAL (15 * SW_SECOND)
/* Making room costs every tenant some speed, so one that keeps asking for it must not get it all the time. */
#define MAKE_ROOM_INTERVAL (10 * SW_SECOND)
#define STOP_GRACE (10 * SW_SECOND)
#define LAST_REPLIES_GRACE SW_SECOND

struct sw_server {
    sw_collector collector;
    struct MHD_Daemon *daemon;
    int64_t keep_alive_due_ns;
    int64_t may_make_room_ns;
    size_t charged_bytes; /* of resident memory that the account does not see by itself */
};

static size_t count_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

/* Raises the limit on open files as far as allowed, and leaves the store half of them. */
static size_t count_connections_allowed(size_t bytes_each)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    struct rlimit raised = {files.rlim_max, files.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        files = raised;
    return SW_MIN(files.rlim_cur / 2, sw_share_bytes(SW_SHARE_CONNECTIONS) / bytes_each);
}

__attribute__((format(printf, 2, 0))) static void log_library_message(void *context, const char *format,
                                                                      va_list arguments)
{
    (void)context;
    char text[256];
    vsnprintf(text, sizeof text, format, arguments);
    sw_log(SW_LOG_DEBUG, "http: %.*s", (int)strcspn(text, "\n"), text);
}

static struct MHD_Daemon *start_daemon(sw_server *server, const sw_server_options *chosen, size_t connections_max)
{
    sw_collector *collector = &server->collector;
    size_t thread_count = SW_MIN(SW_MAX(count_cores() / 4, 2), 8);
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)chosen->tls_certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)chosen->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_EXTERNAL_LOGGER, (intptr_t)log_library_message, NULL},
        {MHD_OPTION_LISTEN_SOCKET, chosen->socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)connections_max, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, (collector->limits.idle_timeout_ns + SW_SECOND - 1) / SW_SECOND, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)sw_exchange_end, collector},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)sw_connections_notify, collector->connections},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)sw_request_keep_escapes, NULL},
        {MHD_OPTION_THREAD_POOL_SIZE, (intptr_t)thread_count, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG;
    return MHD_start_daemon(flags | (chosen->tls_key ? MHD_USE_TLS : 0), 0, NULL, NULL, sw_exchange_advance, collector,
                            MHD_OPTION_ARRAY, options, chosen->tls_key ? MHD_OPTION_ARRAY : MHD_OPTION_END, tls,
                            MHD_OPTION_END);
}

static void destroy(sw_server *server)
{
    sw_collector *collector = &server->collector;
    sw_workers_stop(collector->upload_workers);
    sw_workers_stop(collector->query_workers);
    sw_workers_stop(collector->write_workers);
    sw_workers_stop(collector->report_workers);
    sw_subsystems_stop(collector);
    sw_events_destroy(collector->events);
    sw_connections_destroy(collector->connections);
    sw_tenants_destroy(collector->tenants);
    sw_memory_count_foreign(-(ptrdiff_t)server->charged_bytes);
    sw_free(server);
}

/* With several tenants there is a thread more than any one of them may use. */
static sw_workers *start_workers(const sw_collector *collector, const char *name, size_t count, size_t queued_max,
                                 int64_t wait_max_ns)
{
    return sw_workers_start((sw_workers_options){
        name, strcmp(name, "query") == 0, count + (collector->access.tokens != NULL), count, queued_max, wait_max_ns});
}

static sw_status start(sw_server *server, const sw_server_options *options, sw_error *error)
{
    sw_collector *collector = &server->collector;
    const sw_server_limits *limits = &collector->limits;
    /* Two at least, so that one long job does not hold up all the others. */
    size_t worker_count = SW_MAX(count_cores(), 2);
    collector->upload_workers =
        start_workers(collector, "upload", worker_count, SW_UPLOADS_QUEUED_MAX, UPLOAD_WAIT_MAX);
    collector->query_workers = start_workers(collector, "query", worker_count, SW_QUERIES_QUEUED_MAX, 0);
    /* These wait for the disk, and the more that do, the more share one sync. */
    collector->write_workers =
        start_workers(collector, "write", worker_count * 4, SW_UPLOADS_QUEUED_MAX, UPLOAD_WAIT_MAX);
    collector->report_workers = start_workers(collector, "report", worker_count * 2, SW_UPLOADS_QUEUED_MAX, 0);
    collector->events = sw_events_create();
    collector->tenants = sw_tenants_create(limits->tenant);
    /* A kept connection may first stand idle for almost the whole timeout. */
    sw_connection_limits connections = {.head_timeout_ns = limits->idle_timeout_ns +
                                                           SW_MIN(limits->idle_timeout_ns, limits->request_timeout_ns),
                                        .bytes_each = options->tls_key ? SW_TLS_CONNECTION_BYTES : SW_CONNECTION_BYTES};
    connections.count_max = count_connections_allowed(connections.bytes_each);
    collector->connections = sw_connections_create(connections);
    if (!collector->upload_workers || !collector->query_workers || !collector->write_workers ||
        !collector->report_workers || !collector->events || !collector->tenants || !collector->connections)
        return SW_FAIL(error, SW_ERR_MEMORY, "cannot start the server's threads");

    if (!sw_collector_only_builds(collector))
        SW_TRY(sw_subsystems_start(collector, error));
    server->daemon = start_daemon(server, options, connections.count_max);
    if (server->daemon)
        return SW_OK;
    return SW_FAIL(error, SW_ERR_IO, "cannot start the HTTP server%s",
                   options->tls_key ? "; --tls-cert and --tls-key must be a matching pair in PEM, with no passphrase"
                                    : "");
}

sw_status sw_server_start(const sw_server_options *options, sw_server **server, sw_error *error)
{
    *server = sw_alloc(1, sizeof **server);
    if (!*server)
        return SW_FAIL_MEMORY(error);
    (*server)->collector.sink = options->sink;
    (*server)->collector.source = options->source;
    (*server)->collector.store = options->store;
    (*server)->collector.forwarder = options->forwarder;
    (*server)->collector.cluster = options->cluster;
    (*server)->collector.limits = options->limits;
    (*server)->collector.access = options->access;
    (*server)->collector.scraping = options->scraping;
    sw_status status = start(*server, options, error);
    if (status != SW_OK) {
        destroy(*server);
        *server = NULL;
    }
    return status;
}

/* Heads and caches keep their shares however idle the collector is, so without this a large request could be told to
 * retry for ever. */
static void make_room_if_needed(sw_server *server, int64_t now_ns)
{
    sw_collector *collector = &server->collector;
    if (sw_collector_only_builds(collector) || now_ns < server->may_make_room_ns || !sw_memory_take_unmet_need())
        return;
    server->may_make_room_ns = now_ns + MAKE_ROOM_INTERVAL;
    sw_symbol_store_empty_cache(collector->symbols);
    sw_source_empty_cache(collector->source);
    if (collector->store)
        sw_store_make_room(collector->store);
}

void sw_server_tick(sw_server *server)
{
    sw_collector *collector = &server->collector;
    sw_metric_add(&collector->metrics.connections_timed_out, sw_connections_sweep(collector->connections));
    server->charged_bytes = sw_resident_charge_rest(server->charged_bytes);
    int64_t now_ns = sw_clock_monotonic();
    make_room_if_needed(server, now_ns);
    if (now_ns >= server->keep_alive_due_ns) {
        server->keep_alive_due_ns = now_ns + KEEP_ALIVE_INTERVAL;
        sw_events_keep_alive(collector->events);
    }
}

static void wait_for_zero(const atomic_size_t *count, int64_t patience_ns)
{
    for (int64_t began_ns = sw_clock_monotonic(); *count && sw_clock_monotonic() - began_ns < patience_ns;)
        usleep(2000);
}

/* The daemon goes on accepting until its end, so that a newcomer gets a 503 at once rather than hang in the backlog.
 * It aborts the process if it is stopped with a connection suspended. */
void sw_server_stop(sw_server *server)
{
    sw_collector *collector = &server->collector;
    collector->stopping = true;
    sw_events_close(collector->events);
    wait_for_zero(&collector->open_requests, STOP_GRACE);

    collector->cancelled = true;
    wait_for_zero(&collector->suspended, INT64_MAX);
    wait_for_zero(&collector->open_requests, LAST_REPLIES_GRACE);
    if (collector->open_requests)
        sw_log(SW_LOG_WARN, "closing %zu requests that did not finish in time", (size_t)collector->open_requests);
    MHD_stop_daemon(server->daemon);
    destroy(server);
}
