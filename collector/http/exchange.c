/* The library calls the handler once for the head, once for each piece of the body, once at the body's end, and once
 * more after each resume. A reply can be queued only in the first call, which also closes the connection, or after
 * the whole body. So a refusal is usually remembered while the body is thrown away, and sent at its end.
 *
 * The connection's thread never blocks. For a query or an upload it suspends the connection and hands the exchange to
 * a worker; from then until the resume, the exchange belongs to that worker and to the store. */
#include "http/exchange.h"

#include <strings.h>

#include "api/v1/events.h"
#include "base/clock.h"
#include "http/admission.h"
#include "http/connections.h"
#include "http/exchange_log.h"
#include "http/request_head.h"

/* Past the idle timeout's grace, a body must keep up this rate. */
#define BODY_BYTES_PER_SECOND_MIN 1024
#define DISCARDED_BYTES_MIN ((size_t)64 << 20)

static enum MHD_Result reply(sw_exchange *self)
{
    if (!self->failed && sw_exchange_is(self, SW_ROUTE_UPLOAD))
        sw_incoming_answer(&self->upload, self->match.route->upload, &self->request, &self->response);
    if (self->failed && self->match.route && self->match.route->refuse) {
        sw_buffer_clear(&self->response.body);
        self->match.route->refuse(&self->request, self->error.detail, &self->response);
    }
    self->extras.allowed_methods = self->match.allowed_methods;
    self->extras.close |= self->collector->stopping || sw_connections_are_crowded(self->collector->connections);
    enum MHD_Result result = sw_reply_send(self->connection, &self->response, self->extras);
    int64_t now_ns = sw_clock_monotonic();
    sw_connection_set_deadline(self->connection, now_ns + self->collector->limits.request_timeout_ns);
    sw_exchange_note_reply(self, now_ns);
    sw_release_body(self);
    return result;
}

/* The exchange may be freed as soon as this has begun. */
static void resume(sw_exchange *self)
{
    sw_collector *collector = self->collector;
    MHD_resume_connection(self->connection);
    collector->suspended--;
}

static void run_handler(sw_exchange *self)
{
    sw_status status = sw_request_check(&self->request, &self->error);
    if (status == SW_OK)
        status = self->match.route->handle(&self->request, &self->response, &self->error);
    sw_exchange_fail(self, status == SW_OK && self->response.body.failed ? SW_FAIL_MEMORY(&self->error) : status);
}

static void run_job(void *context)
{
    run_handler(context);
    resume(context);
}

static void finish_upload(void *context, const sw_upload_outcome *outcome)
{
    sw_exchange *self = context;
    self->upload.duplicate = outcome->duplicate;
    if (outcome->status != SW_OK)
        self->error = outcome->error;
    sw_exchange_fail(self, outcome->status);
    resume(self);
}

static void run_upload(void *context)
{
    sw_exchange *self = context;
    sw_incoming_store(&self->upload, &self->request, finish_upload, self);
}

static bool submit(sw_exchange *self)
{
    const sw_collector *collector = self->collector;
    const struct {
        sw_workers *workers;
        void (*run)(void *context);
    } ways[] = {
        [SW_ROUTE_QUERY] = {collector->query_workers, run_job},
        [SW_ROUTE_UPLOAD] = {collector->upload_workers, run_upload},
        [SW_ROUTE_WRITE] = {collector->write_workers, run_job},
        [SW_ROUTE_REPORT] = {collector->report_workers, run_job},
    };
    sw_route_kind kind = self->match.route->kind;
    self->job = (sw_job){.run = ways[kind].run,
                         .context = self,
                         .budget = self->upload.urgent ? SW_BUDGET_RESERVE : SW_BUDGET_REQUEST,
                         .held_bytes = self->upload.body.capacity};
    return sw_workers_submit(ways[kind].workers, &self->tenant->lanes[kind], &self->job);
}

static enum MHD_Result dispatch(sw_exchange *self)
{
    sw_collector *collector = self->collector;
    /* Counted before the check: whoever cancels then waits for this count, and so never stops a suspended daemon. */
    collector->suspended++;
    if (collector->cancelled) {
        collector->suspended--;
        sw_exchange_fail(self, SW_FAIL(&self->error, SW_ERR_BUSY, "the collector is stopping"));
        return reply(self);
    }

    bool is_upload = sw_exchange_stores(self);
    self->dispatched_ns = sw_clock_monotonic();
    if (!is_upload && collector->limits.query_timeout_ns)
        self->request.deadline_ns = self->dispatched_ns + collector->limits.query_timeout_ns;
    if (!is_upload)
        self->request.socket = MHD_get_connection_info(self->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    sw_connection_set_deadline(self->connection, 0);
    MHD_suspend_connection(self->connection);
    if (!submit(self)) {
        if (is_upload)
            sw_error_set(&self->error,
                         "too many of the tenant's uploads are waiting; the limit is %d, or %d once one has waited 2 s",
                         SW_UPLOADS_QUEUED_MAX, SW_LONG_LINE);
        else
            sw_error_set(&self->error, "too many of the tenant's queries are waiting; the limit is %d",
                         SW_QUERIES_QUEUED_MAX);
        sw_exchange_refuse(self, MHD_HTTP_TOO_MANY_REQUESTS);
        resume(self);
    }
    return MHD_YES;
}

static enum MHD_Result start_stream(sw_exchange *self)
{
    sw_exchange_fail(self, sw_events_listen(self->collector->events, self->connection, &self->request, &self->error));
    if (self->failed)
        return reply(self);
    sw_connection_set_deadline(self->connection, 0);
    sw_exchange_note_reply(self, sw_clock_monotonic());
    return MHD_YES;
}

static enum MHD_Result take_end_of_body(sw_exchange *self)
{
    if (self->failed || self->dispatched_ns || !self->match.route)
        return reply(self);
    const sw_route *other = self->match.route->divert ? self->match.route->divert(&self->request) : NULL;
    if (other) {
        self->match.route = other;
        self->upload.urgent = other->kind == SW_ROUTE_REPORT;
    }
    if (sw_exchange_is(self, SW_ROUTE_EVENTS))
        return start_stream(self);
    if (sw_exchange_is(self, SW_ROUTE_QUICK)) {
        run_handler(self);
        return reply(self);
    }
    sw_exchange_fail(self, sw_admit_to_line(self));
    return self->failed ? reply(self) : dispatch(self);
}

/* How much of a body is read and thrown away so that its sender, still writing, gets to see the refusal. */
static size_t discarded_bytes_max(const sw_exchange *self)
{
    return SW_MAX(self->collector->limits.body_bytes_max * 2, DISCARDED_BYTES_MIN);
}

static void extend_deadline(const sw_exchange *self)
{
    const sw_server_limits *limits = &self->collector->limits;
    int64_t earned_ns = (int64_t)SW_MIN(self->body_bytes / BODY_BYTES_PER_SECOND_MIN, INT32_MAX) * SW_SECOND;
    sw_connection_set_deadline(
        self->connection, self->began_ns + SW_MIN(limits->idle_timeout_ns + earned_ns, limits->request_timeout_ns));
}

static enum MHD_Result take_body(sw_exchange *self, sw_slice bytes)
{
    self->body_bytes += bytes.size;
    extend_deadline(self);
    sw_admit_body(self, bytes);
    return self->body_bytes > discarded_bytes_max(self) ? MHD_NO : MHD_YES;
}

static enum MHD_Result take_head(sw_exchange *self)
{
    int64_t body_size = 0;
    sw_status status = sw_request_read_headers(&self->request, self->connection, &self->arena, &self->error);
    if (status == SW_OK)
        status = sw_request_body_size(&self->request, &body_size, &self->error);
    if (status != SW_OK) {
        sw_exchange_fail(self, status);
        self->extras.close = true;
        return reply(self);
    }

    sw_admit_head(self, body_size);
    extend_deadline(self);
    if (!self->failed)
        return MHD_YES;
    bool sender_waits = strcasecmp((const char *)sw_request_header(&self->request, "Expect").data, "100-continue") == 0;
    self->extras.close = sender_waits || (body_size > 0 && (size_t)body_size > discarded_bytes_max(self));
    return self->extras.close ? reply(self) : MHD_YES;
}

static sw_exchange *create(sw_collector *collector, struct MHD_Connection *connection, const char *method,
                           const char *path)
{
    sw_exchange *self = sw_alloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->collector = collector;
    self->connection = connection;
    self->match = sw_route_find(method, path);
    self->began_ns = sw_clock_monotonic();
    self->request = (sw_request){.method = method,
                                 .body = &self->upload.body,
                                 .path = path,
                                 .tenant = sw_text(""),
                                 .symbols = collector->symbols,
                                 .walks = collector->walks,
                                 .inflated_bytes_max = collector->limits.inflated_bytes_max,
                                 .sink = collector->sink,
                                 .source = collector->source,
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
    /* What this thread allocates, bodies aside, is small and lets it answer when memory is used up. */
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    sw_exchange *self = *state;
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
    sw_exchange *self = *state;
    sw_connection_await_request(connection);
    if (!self)
        return;
    sw_exchange_note_end(self);
    collector->open_requests -= self->counted;
    sw_release_body(self);
    sw_buffer_free(&self->response.body);
    sw_arena_free(&self->arena);
    sw_free(self);
    *state = NULL;
}
