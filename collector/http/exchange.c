/* The library calls the handler once for the head, once for each piece of the body, once at the body's end, and once
 * more after each resume. A reply can be queued only in the first call, which also closes the connection, or after
 * the whole body. So a refusal is usually remembered while the body is thrown away, and sent at its end.
 *
 * The connection's thread never blocks. For a query or an upload it suspends the connection and hands the exchange to
 * a worker; from then until the resume, the exchange belongs to that worker and to the store. */
#include "http/exchange.h"

#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/priority.h"
#include "http/collector.h"
#include "http/connections.h"
#include "http/events.h"
#include "http/reply.h"
#include "http/request_head.h"
#include "http/route_table.h"
#include "http/upload.h"
#include "http/workers.h"

/* Past the idle timeout's grace, a body must keep up this rate. */
#define BODY_BYTES_PER_SECOND_MIN 1024
#define DISCARDED_BYTES_MIN ((size_t)64 << 20)
#define WARNINGS_PER_SECOND_MAX 10

typedef struct {
    sw_collector *collector;
    struct MHD_Connection *connection;
    const char *path;
    sw_route_match match;
    sw_request request;
    sw_arena arena;
    sw_incoming upload;
    sw_job job;

    int64_t began_ns; /* these are on sw_clock_monotonic */
    int64_t dispatched_ns;
    size_t body_bytes;

    sw_response response;
    sw_error error;
    bool failed;  /* `response` is a problem, and `error` its detail */
    bool counted; /* among the open requests */
    bool must_close;
    bool answered;
} exchange;

static bool is_kind(const exchange *self, sw_route_kind kind)
{
    return self->match.route && self->match.route->kind == kind;
}

static bool stores(const exchange *self)
{
    return self->match.route && sw_route_stores(self->match.route);
}

static bool has_body(const exchange *self)
{
    return stores(self) || (self->match.route && self->match.route->takes_body);
}

/* Does nothing for SW_OK. */
static void fail(exchange *self, sw_status status)
{
    if (status == SW_OK)
        return;
    self->failed = true;
    sw_response_fail(&self->response, status, &self->error);
}

static void fail_with(exchange *self, unsigned http_status)
{
    self->failed = true;
    sw_response_set_problem(&self->response, http_status, self->error.detail);
}

/* A fleet that sends bad uploads must not fill the disk with the news. */
static bool may_warn(int64_t now_ns)
{
    static _Atomic int64_t second;
    static atomic_int warnings;
    if (atomic_exchange(&second, now_ns / SW_SECOND) != now_ns / SW_SECOND)
        warnings = 0;
    return warnings++ < WARNINGS_PER_SECOND_MAX;
}

static void log_reply(const exchange *self, int64_t now_ns)
{
    unsigned status = self->response.status;
    if (!self->failed) {
        sw_log(SW_LOG_DEBUG, "%s %.200s: %u in %.3f ms", self->request.method, self->path, status,
               (double)(now_ns - self->began_ns) / 1e6);
        return;
    }
    bool notable = (status >= MHD_HTTP_INTERNAL_SERVER_ERROR || stores(self)) && may_warn(now_ns);
    sw_slice service = self->upload.options.service;
    sw_log(notable ? SW_LOG_WARN : SW_LOG_DEBUG, "%.20s %.200s%s%.*s: %u %s", self->request.method, self->path,
           service.size ? " for " : "", SW_QUOTE(service), status, self->error.detail);
}

static sw_outcome outcome_of(const exchange *self)
{
    unsigned status = self->response.status;
    if (status == MHD_HTTP_OK)
        return self->upload.duplicate ? SW_OUTCOME_DUPLICATE : SW_OUTCOME_STORED;
    bool lasting = status < MHD_HTTP_INTERNAL_SERVER_ERROR && status != MHD_HTTP_TOO_MANY_REQUESTS;
    return lasting ? SW_OUTCOME_REFUSED : SW_OUTCOME_TRY_AGAIN;
}

static void count_reply(exchange *self, int64_t now_ns)
{
    sw_metrics *metrics = &self->collector->metrics;
    bool is_upload = stores(self);
    self->answered = true;
    sw_metric_add(&metrics->responses[self->response.status % SW_HTTP_STATUS_END], 1);
    if (is_upload) {
        sw_metric_add(&metrics->uploads[outcome_of(self)], 1);
        sw_metric_add(&metrics->upload_bytes, self->body_bytes);
    }
    if (self->dispatched_ns)
        sw_latencies_add(is_upload ? &metrics->upload_latencies : &metrics->query_latencies,
                         now_ns - self->dispatched_ns);
    log_reply(self, now_ns);
}

static enum MHD_Result reply(exchange *self)
{
    if (!self->failed && is_kind(self, SW_ROUTE_UPLOAD))
        sw_incoming_answer(&self->upload, self->match.route->upload, &self->request, &self->response);
    if (self->failed && self->match.route && self->match.route->refuse) {
        sw_buffer_clear(&self->response.body);
        self->match.route->refuse(&self->request, self->error.detail, &self->response);
    }
    sw_reply_extras extras = {self->match.allowed_methods, self->must_close || self->collector->stopping};
    enum MHD_Result result = sw_reply_send(self->connection, &self->response, extras);
    int64_t now_ns = sw_clock_monotonic();
    sw_connection_set_deadline(self->connection, now_ns + self->collector->limits.request_timeout_ns);
    count_reply(self, now_ns);
    sw_incoming_free(&self->upload);
    return result;
}

/* The exchange may be freed as soon as this has begun. */
static void resume(exchange *self)
{
    sw_collector *collector = self->collector;
    MHD_resume_connection(self->connection);
    collector->suspended--;
}

static void run_handler(exchange *self)
{
    sw_memory_begin_request();
    sw_memory_adopt(self->upload.body.capacity);
    sw_status status = sw_request_check(&self->request, &self->error);
    if (status == SW_OK)
        status = self->match.route->handle(&self->request, &self->response, &self->error);
    fail(self, status == SW_OK && self->response.body.failed ? SW_FAIL_MEMORY(&self->error) : status);
}

static void run_query(void *context)
{
    static _Thread_local bool yielded; /* a query's worker does nothing else */
    if (!yielded)
        sw_thread_yield_to_uploads();
    yielded = true;
    run_handler(context);
    resume(context);
}

static void run_write(void *context)
{
    exchange *self = context;
    sw_memory_use_reserve(self->upload.urgent);
    run_handler(self);
    resume(self);
}

static void finish_upload(void *context, const sw_upload_outcome *outcome)
{
    exchange *self = context;
    self->upload.duplicate = outcome->duplicate;
    if (outcome->status != SW_OK)
        self->error = outcome->error;
    fail(self, outcome->status);
    resume(self);
}

static void run_upload(void *context)
{
    exchange *self = context;
    sw_incoming_store(&self->upload, &self->request, finish_upload, self);
}

static bool submit(exchange *self)
{
    const sw_collector *collector = self->collector;
    const struct {
        sw_workers *workers;
        void (*run)(void *context);
    } ways[] = {
        [SW_ROUTE_QUERY] = {collector->query_workers, run_query},
        [SW_ROUTE_UPLOAD] = {collector->upload_workers, run_upload},
        [SW_ROUTE_WRITE] = {collector->write_workers, run_write},
        [SW_ROUTE_REPORT] = {collector->report_workers, run_write},
    };
    sw_route_kind kind = self->match.route->kind;
    self->job = (sw_job){.run = ways[kind].run, .context = self};
    return sw_workers_submit(ways[kind].workers, &self->job);
}

static enum MHD_Result dispatch(exchange *self)
{
    sw_collector *collector = self->collector;
    /* Counted before the check: whoever cancels then waits for this count, and so never stops a suspended daemon. */
    collector->suspended++;
    if (collector->cancelled) {
        collector->suspended--;
        fail(self, SW_FAIL(&self->error, SW_ERR_BUSY, "the collector is stopping"));
        return reply(self);
    }

    bool is_upload = stores(self);
    self->dispatched_ns = sw_clock_monotonic();
    if (!is_upload && collector->limits.query_timeout_ns)
        self->request.deadline_ns = self->dispatched_ns + collector->limits.query_timeout_ns;
    sw_connection_set_deadline(self->connection, 0);
    MHD_suspend_connection(self->connection);
    if (!submit(self)) {
        sw_error_set(&self->error, "too many %s are waiting", is_upload ? "uploads" : "queries");
        fail_with(self, MHD_HTTP_TOO_MANY_REQUESTS);
        resume(self);
    }
    return MHD_YES;
}

static enum MHD_Result start_stream(exchange *self)
{
    fail(self, sw_events_listen(self->collector->events, self->connection, &self->request, &self->error));
    if (self->failed)
        return reply(self);
    sw_connection_set_deadline(self->connection, 0);
    count_reply(self, sw_clock_monotonic());
    return MHD_YES;
}

static enum MHD_Result take_end_of_body(exchange *self)
{
    if (self->failed || self->dispatched_ns)
        return reply(self);
    if (is_kind(self, SW_ROUTE_EVENTS))
        return start_stream(self);
    if (!is_kind(self, SW_ROUTE_QUICK))
        return dispatch(self);
    run_handler(self);
    return reply(self);
}

/* How much of a body is read and thrown away so that its sender, still writing, gets to see the refusal. */
static size_t discarded_bytes_max(const exchange *self)
{
    return SW_MAX(self->collector->limits.body_bytes_max * 2, DISCARDED_BYTES_MIN);
}

static void extend_deadline(const exchange *self)
{
    const sw_server_limits *limits = &self->collector->limits;
    int64_t earned_ns = (int64_t)SW_MIN(self->body_bytes / BODY_BYTES_PER_SECOND_MIN, INT32_MAX) * SW_SECOND;
    sw_connection_set_deadline(
        self->connection, self->began_ns + SW_MIN(limits->idle_timeout_ns + earned_ns, limits->request_timeout_ns));
}

static enum MHD_Result take_body(exchange *self, sw_slice bytes)
{
    self->body_bytes += bytes.size;
    extend_deadline(self);
    if (!self->failed && has_body(self)) {
        if (!stores(self) && self->body_bytes > SW_QUERY_BODY_BYTES_MAX)
            fail(self, SW_FAIL(&self->error, SW_ERR_LIMIT, "a query's body is larger than the limit of 1 MiB"));
        else
            fail(self, sw_incoming_receive(&self->upload, &self->request, bytes, &self->error));
        if (self->failed)
            sw_incoming_free(&self->upload);
    }
    return self->body_bytes > discarded_bytes_max(self) ? MHD_NO : MHD_YES;
}

static void refuse_path(exchange *self)
{
    if (self->match.allowed_methods[0]) {
        sw_error_set(&self->error, "%.120s takes %s, not %.20s", self->path, self->match.allowed_methods,
                     self->request.method);
        fail_with(self, MHD_HTTP_METHOD_NOT_ALLOWED);
    } else {
        fail(self, SW_FAIL(&self->error, SW_ERR_NOT_FOUND, "there is no route %.120s", self->path));
    }
}

static sw_status admit(exchange *self, int64_t body_size)
{
    const sw_route *route = self->match.route;
    if (!self->counted && route->kind != SW_ROUTE_QUICK)
        return SW_FAIL(&self->error, SW_ERR_BUSY, "the collector is stopping");
    SW_TRY(sw_request_read_url(&self->request, self->connection, self->match.path_part, !stores(self), &self->arena,
                               &self->error));
    SW_TRY(sw_route_check_parameters(route, &self->request, &self->error));
    self->upload.urgent = route->kind == SW_ROUTE_REPORT;
    return has_body(self) ? sw_incoming_begin(&self->upload, route->upload, &self->request, body_size, &self->error)
                          : SW_OK;
}

static enum MHD_Result take_head(exchange *self)
{
    int64_t body_size = 0;
    sw_status status = sw_request_read_headers(&self->request, self->connection, &self->arena, &self->error);
    if (status == SW_OK)
        status = sw_request_body_size(&self->request, &body_size, &self->error);
    if (status != SW_OK) {
        fail(self, status);
        self->must_close = true;
        return reply(self);
    }

    if (self->match.route)
        fail(self, admit(self, body_size));
    else
        refuse_path(self);
    extend_deadline(self);
    if (!self->failed)
        return MHD_YES;
    bool sender_waits = strcasecmp((const char *)sw_request_header(&self->request, "Expect").data, "100-continue") == 0;
    self->must_close = sender_waits || (body_size > 0 && (size_t)body_size > discarded_bytes_max(self));
    return self->must_close ? reply(self) : MHD_YES;
}

static exchange *create(sw_collector *collector, struct MHD_Connection *connection, const char *method,
                        const char *path)
{
    /* What this thread allocates, bodies aside, is small and lets it answer when memory is used up. */
    sw_memory_use_reserve(true);
    sw_memory_allow_overdraft(true);
    sw_memory_begin_request();
    exchange *self = sw_alloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->collector = collector;
    self->connection = connection;
    self->path = path;
    self->match = sw_route_find(method, path);
    self->began_ns = sw_clock_monotonic();
    self->request = (sw_request){.method = method,
                                 .body = &self->upload.body,
                                 .tenant = sw_text(SW_DEFAULT_TENANT),
                                 .store = collector->store,
                                 .now_ns = sw_clock_now(),
                                 .cancelled = &collector->cancelled,
                                 .collector = collector};
    self->response = (sw_response){.status = MHD_HTTP_OK, .content_type = "application/json"};
    self->counted = !collector->stopping;
    collector->open_requests += self->counted;
    return self;
}

enum MHD_Result sw_exchange_advance(void *context, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *data, size_t *size,
                                    void **state)
{
    (void)version;
    exchange *self = *state;
    if (!self) {
        *state = self = create(context, connection, method, path);
        if (!self)
            return sw_reply_send(connection, &(sw_response){.body.failed = true}, (sw_reply_extras){.close = true});
        return take_head(self);
    }
    if (*size == 0)
        return take_end_of_body(self);
    sw_slice bytes = sw_slice_of(data, *size);
    *size = 0;
    return take_body(self, bytes);
}

void sw_exchange_end(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode reason)
{
    (void)reason;
    sw_collector *collector = context;
    exchange *self = *state;
    sw_connection_await_request(connection);
    if (!self)
        return;
    if (!self->answered && stores(self))
        sw_metric_add(&collector->metrics.uploads[SW_OUTCOME_ABANDONED], 1);
    collector->open_requests -= self->counted;
    sw_incoming_free(&self->upload);
    sw_buffer_free(&self->response.body);
    sw_arena_free(&self->arena);
    sw_free(self);
    *state = NULL;
}
