#include "http/server.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

/* A sender that waits much longer gives up and sends again, which only adds to the load. */
#define UPLOAD_WAIT_MAX (2 * SW_SECOND)
#define STOP_GRACE (10 * SW_SECOND)
#define LAST_REPLIES_GRACE SW_SECOND
/* However few the cores, so many small reports can share one file and its sync. */
#define REPORT_THREADS_MIN 32

/* Here the numbers of running jobs are for each core. Writes and reports wait for the disk, and the more that do, the
 * more share one sync. */
static const sw_workers_options pools[SW_ROUTE_KINDS] = {
    [SW_ROUTE_QUERY] = {"query", .running_max = 2, .heavy_lane_max = 1, .queued_max = SW_QUERIES_QUEUED_MAX},
    [SW_ROUTE_UPLOAD] = {"upload", .running_max = 1, .queued_max = SW_UPLOADS_QUEUED_MAX,
                         .wait_max_ns = UPLOAD_WAIT_MAX},
    [SW_ROUTE_WRITE] = {"write", .running_max = 4, .queued_max = SW_UPLOADS_QUEUED_MAX, .wait_max_ns = UPLOAD_WAIT_MAX},
    [SW_ROUTE_REPORT] = {"report", .running_max = 2, .queued_max = SW_UPLOADS_QUEUED_MAX},
};

sw_status sw_server_start(sw_server *server, const sw_server_options *options, sw_error *error)
{
    *server = (sw_server){.options = *options, .tenants.lock = PTHREAD_MUTEX_INITIALIZER};
    /* Two at least, so that one long job does not hold up all the others. */
    size_t cores = SW_MAX(sw_core_count(), 2);
    sem_init(&server->large_reports, 0, (unsigned)(pools[SW_ROUTE_REPORT].running_max * cores));
    /* Backwards, so that the uploads' pool is there for the queries'. */
    for (size_t kind = SW_ROUTE_KINDS; kind-- > 0;) {
        sw_workers_options pool = pools[kind];
        pool.running_max = SW_MAX(pool.running_max * cores, kind == SW_ROUTE_REPORT ? REPORT_THREADS_MIN : 0);
        /* With several tenants there is a thread more than any one of them may use. */
        size_t spare = options->access.tokens != NULL;
        if (kind == SW_ROUTE_QUERY) {
            pool.yields_to = server->workers[SW_ROUTE_UPLOAD];
            pool.core_count = sw_core_count();
            pool.heavy_lane_max *= cores;
            pool.heavy_max = pool.heavy_lane_max + spare;
        }
        pool.thread_count = pool.running_max + spare + pool.heavy_max;
        if (pool.name && !(server->workers[kind] = sw_workers_start(pool)))
            return SW_FAIL(error, SW_ERR_MEMORY, "cannot start the server's threads");
    }
    return SW_OK;
}

static void wait_for_zero(const atomic_size_t *count, int64_t patience_ns)
{
    for (int64_t began_ns = sw_clock_monotonic(); *count && sw_clock_monotonic() - began_ns < patience_ns;)
        usleep(2000);
}

void sw_server_drain(sw_server *server)
{
    server->stopping = true;
    wait_for_zero(&server->open_requests, STOP_GRACE);
}

void sw_server_cancel(sw_server *server)
{
    server->cancelled = true;
    wait_for_zero(&server->suspended, INT64_MAX);
    wait_for_zero(&server->open_requests, LAST_REPLIES_GRACE);
    if (server->open_requests)
        sw_log(SW_LOG_WARN, "closing %zu requests that did not finish in time", (size_t)server->open_requests);
}

void sw_server_stop(sw_server *server)
{
    for (size_t kind = 0; kind < SW_ROUTE_KINDS; kind++)
        sw_workers_stop(server->workers[kind]);
    sw_registry_free(&server->tenants, NULL);
}
