/* HTTP/1.1 can reply only at the head, which also closes the connection, or after the whole body. So a refusal is
 * usually remembered while the body is thrown away, and sent at its end. A gRPC call is refused at once, as its
 * caller may wait for an answer before it ends its side.
 *
 * The connection's thread never blocks. For a query or an upload it suspends the channel and hands the exchange to
 * a worker; from then until the resume, the exchange belongs to that worker and to the store. What the
 * connection's thread allocates, bodies aside, is small and lets it answer when memory is used up: it is essential. */
#include "http/exchange.h"

#include <strings.h>

#include "base/clock.h"
#include "http/admission.h"
#include "http/body.h"
#include "http/request_head.h"

/* Past the idle timeout's grace, a body must keep up this rate. */
#define BODY_BYTES_PER_SECOND_MIN 1024
/* A query that fails even alone lets go of the sealed heads that it kept alive, which may be the room that it lacked.
 */
#define LONE_TRIES_MAX 3
#define SMALL_REPORT_BYTES ((size_t)256 << 10)
#define SMALL_COMPRESSED_REPORT_BYTES ((size_t)16 << 10)
#define DISCARDED_BYTES_MIN ((size_t)64 << 20)

/* A tenant's rate is its operator's choice, which senders are meant to hear. */
static bool hangs_up(const sw_exchange *self)
{
    unsigned status = self->response.status;
    return self->failed && self->match.route && self->match.route->hangs_up && !self->extras.retry_seconds &&
           (status == SW_HTTP_SERVICE_UNAVAILABLE || status == SW_HTTP_TOO_MANY_REQUESTS);
}

static bool send_response(sw_exchange *self)
{
    if (self->request.is_grpc)
        return self->failed ? sw_grpc_refuse(&self->grpc, self->channel, self->response.status, self->error.detail,
                                             self->extras.retry_seconds)
                            : sw_grpc_send(self->channel, &self->response);
    if (self->failed && self->match.route && self->match.route->refuse) {
        sw_buffer_clear(&self->response.body);
        self->match.route->refuse(&self->request, self->error.detail, &self->response);
    }
    self->extras.allowed_methods = self->match.allowed_methods;
    for (size_t i = self->request.header_count; self->extras.cors_origin && i-- > 0;) {
        if (strcasecmp((const char *)self->request.headers[i].name.data, "Access-Control-Request-Headers") == 0)
            self->extras.cors_headers = (const char *)self->request.headers[i].value.data;
    }
    self->extras.close |= self->server->stopping;
    return !hangs_up(self) && sw_reply_send(self->channel, &self->response, self->extras);
}

static bool reply(sw_exchange *self)
{
    const sw_server *server = self->server;
    if (!self->failed && sw_exchange_is(self, SW_ROUTE_UPLOAD)) {
        if (!self->upload.duplicate)
            sw_ingest_announce(server->options.ingest, &self->upload.decoded);
        self->match.route->upload->answer(&self->request, &self->upload, &self->response);
    }
    bool sent = send_response(self);
    int64_t now_ns = sw_clock_monotonic();
    self->channel->set_deadline(self->channel,
                                self->response.stream.read ? 0 : now_ns + server->options.limits.request_timeout_ns);
    sw_exchange_note_reply(self, now_ns);
    sw_release_body(self);
    return sent;
}

/* The exchange may be freed as soon as this has begun. */
static void resume(sw_exchange *self)
{
    sw_server *server = self->server;
    self->channel->resume(self->channel);
    server->suspended--;
}

/* What precedes any route's work on a worker. A crash report that has arrived is stored even during a stop. */
static sw_status begin_work(sw_exchange *self, sw_error *error)
{
    if (!sw_exchange_is(self, SW_ROUTE_REPORT))
        SW_TRY(sw_request_check(&self->request, error));
    size_t bytes_max = sw_exchange_stores(self) ? self->request.inflated_bytes_max : SW_QUERY_BODY_BYTES_MAX;
    return sw_content_decode(&self->codings, &self->upload.body, bytes_max, error);
}

static sw_status run_handler(sw_exchange *self)
{
    SW_TRY(self->match.route->handle(&self->request, &self->response, &self->error));
    return self->response.body.failed ? SW_FAIL_MEMORY(&self->error) : SW_OK;
}

static void submit(sw_exchange *self, sw_job_lane *lane)
{
    sw_workers *workers = self->server->workers[self->match.route->kind];
    if (sw_workers_submit(workers, lane, &self->job))
        return;
    /* Only now, since looking inflates a little of the body. */
    self->job.is_patient = sw_exchange_is_bomb(self);
    if (self->job.is_patient && sw_workers_submit(workers, lane, &self->job))
        return;
    if (sw_exchange_stores(self))
        sw_error_set(&self->error,
                     "too many of the tenant's uploads are waiting; the limit is %d, or %d once one has waited 2 s",
                     SW_UPLOADS_QUEUED_MAX, SW_LONG_LINE);
    else
        sw_error_set(&self->error, "too many of the tenant's queries are waiting; the limit is %d",
                     SW_QUERIES_QUEUED_MAX);
    sw_exchange_refuse(self, SW_HTTP_TOO_MANY_REQUESTS);
    resume(self);
}

static void start_query_time(sw_exchange *self)
{
    int64_t timeout_ns = self->server->options.limits.query_timeout_ns;
    self->request.deadline_ns = timeout_ns ? sw_clock_monotonic() + timeout_ns : 0;
    if (self->grpc.deadline_ns && (!timeout_ns || self->grpc.deadline_ns < self->request.deadline_ns))
        self->request.deadline_ns = self->grpc.deadline_ns;
}

static sw_response blank_response(void)
{
    return (sw_response){.status = SW_HTTP_OK, .content_type = "application/json"};
}

/* A query that turned out heavy waits for its turn, and one that found no memory beside others waits to run alone. */
static bool waits_for_turn(sw_exchange *self, sw_status status)
{
    sw_job *job = self->request.job;
    bool lacked_memory = status == SW_ERR_MEMORY && !sw_budget_entered()->can_never_fit;
    if (!job || !(job->gave_up || lacked_memory) ||
        (job->weight == SW_JOB_LONE && ++self->lone_tries == LONE_TRIES_MAX))
        return false;
    sw_buffer_free(&self->response.body);
    self->response = blank_response();
    job->weight = lacked_memory ? SW_JOB_LONE : SW_JOB_HEAVY;
    job->held_bytes = 0;
    submit(self, self->request.heavy_lane);
    return true;
}

static bool is_large_report(const sw_exchange *self)
{
    sw_slice body = sw_buffer_slice(&self->upload.body);
    bool is_compressed = self->codings.count || sw_is_compressed(body);
    return sw_exchange_is(self, SW_ROUTE_REPORT) &&
           body.size > (is_compressed ? SMALL_COMPRESSED_REPORT_BYTES : SMALL_REPORT_BYTES);
}

static void run_job(void *context)
{
    sw_exchange *self = context;
    bool is_large = is_large_report(self);
    while (is_large && sem_wait(&self->server->large_reports) != 0) {
    }
    sw_status status = begin_work(self, &self->error);
    /* With only what its wait left of its time, each in a long line would fail after most of its work. */
    if (self->job.weight != SW_JOB_LIGHT)
        start_query_time(self);
    if (status == SW_OK)
        status = run_handler(self);
    if (is_large)
        sem_post(&self->server->large_reports);
    if (waits_for_turn(self, status))
        return;
    sw_exchange_fail(self, status);
    resume(self);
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
    sw_upload_outcome refusal = {0};
    refusal.status = begin_work(self, &refusal.error);
    bool more_coming = sw_workers_have_backlog(self->server->workers[SW_ROUTE_UPLOAD]);
    if (refusal.status == SW_OK)
        sw_ingest_upload(self->server->options.ingest, &self->upload, more_coming, finish_upload, self);
    else
        finish_upload(self, &refusal);
}

static bool dispatch(sw_exchange *self)
{
    sw_server *server = self->server;
    /* Counted before the check: whoever cancels then waits for this count, and so never stops a suspended channel. */
    server->suspended++;
    if (server->cancelled) {
        server->suspended--;
        sw_exchange_fail(self, SW_FAIL(&self->error, SW_ERR_BUSY, "the collector is stopping"));
        return reply(self);
    }

    self->dispatched_ns = sw_clock_monotonic();
    if (!sw_exchange_stores(self)) {
        start_query_time(self);
        self->request.channel = self->channel;
        bool only_reads = self->match.route->takes_body || strcmp(self->match.route->method, "GET") == 0;
        self->request.job = only_reads ? &self->job : NULL;
        self->request.heavy_lane = &self->tenant->heavy_queries;
    }
    self->channel->set_deadline(self->channel, 0);
    self->channel->suspend(self->channel);
    sw_route_kind kind = self->match.route->kind;
    self->job = (sw_job){.run = kind == SW_ROUTE_UPLOAD ? run_upload : run_job,
                         .context = self,
                         .budget = sw_exchange_budget(self),
                         .held_bytes = self->upload.body.capacity};
    submit(self, &self->tenant->lanes[kind]);
    return true;
}

bool sw_exchange_advance(sw_exchange *self)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    if (self->request.is_grpc && !self->failed)
        sw_exchange_fail(self, sw_grpc_check_whole(&self->grpc, &self->error));
    if (self->failed || self->dispatched_ns || !self->match.route)
        return reply(self);
    const sw_route *other = self->match.route->divert ? self->match.route->divert(&self->request) : NULL;
    if (other)
        self->match.route = other;
    if (sw_exchange_is(self, SW_ROUTE_EVENTS)) {
        self->request.channel = self->channel;
        sw_exchange_fail(self, self->match.route->handle(&self->request, &self->response, &self->error));
        return reply(self);
    }
    if (sw_exchange_is(self, SW_ROUTE_QUICK)) {
        sw_exchange_fail(self, run_handler(self));
        return reply(self);
    }
    sw_exchange_fail(self, sw_admit_to_line(self));
    return self->failed ? reply(self) : dispatch(self);
}

/* How much of a body is read and thrown away so that its sender, still writing, gets to see the refusal. */
static size_t discarded_bytes_max(const sw_exchange *self)
{
    return SW_MAX(self->server->options.limits.body_bytes_max * 2, DISCARDED_BYTES_MIN);
}

static void extend_deadline(const sw_exchange *self)
{
    const sw_server_limits *limits = &self->server->options.limits;
    int64_t earned_ns = (int64_t)SW_MIN(self->body_bytes / BODY_BYTES_PER_SECOND_MIN, INT32_MAX) * SW_SECOND;
    self->channel->set_deadline(
        self->channel, self->began_ns + SW_MIN(limits->idle_timeout_ns + earned_ns, limits->request_timeout_ns));
}

/* A message states its size, so one that is too large is refused before it has come. */
static sw_status unframe(sw_exchange *self, sw_slice *bytes)
{
    SW_TRY(sw_grpc_take(&self->grpc, &self->request, bytes, &self->codings, &self->error));
    self->body_size = self->grpc.message_size;
    return sw_body_check_size(self->grpc.message_size, self->server->options.limits.body_bytes_max, &self->error);
}

bool sw_exchange_take_body(sw_exchange *self, sw_slice bytes)
{
    if (self->request.is_grpc)
        sw_exchange_fail(self, unframe(self, &bytes));
    self->body_bytes += bytes.size;
    extend_deadline(self);
    sw_admit_body(self, bytes);
    if (self->request.is_grpc && self->failed)
        return reply(self);
    return self->body_bytes <= discarded_bytes_max(self);
}

static sw_status take_http2_head(sw_exchange *self)
{
    sw_request *request = &self->request;
    request->is_grpc = sw_grpc_is_named_by(sw_request_header(request, "Content-Type"));
    if (request->is_grpc || sw_request_header(request, "Content-Length").size == 0)
        self->body_size = SW_BODY_SIZE_UNKNOWN;
    return request->is_grpc ? sw_grpc_begin(&self->grpc, self->match.route, request, self->began_ns, &self->error)
                            : SW_OK;
}

static bool take_head(sw_exchange *self)
{
    sw_status status = sw_request_read_headers(&self->request, self->channel, &self->arena, &self->error);
    if (status == SW_OK)
        status = sw_request_body_size(&self->request, &self->body_size, &self->error);
    if (status == SW_OK && self->channel->is_http2)
        status = take_http2_head(self);
    if (status != SW_OK) {
        sw_exchange_fail(self, status);
        self->extras.close = true;
        return reply(self);
    }

    sw_admit_head(self);
    extend_deadline(self);
    if (!self->failed)
        return true;
    bool sender_waits = strcasecmp((const char *)sw_request_header(&self->request, "Expect").data, "100-continue") == 0;
    self->extras.close = sender_waits || (self->body_size > 0 && (size_t)self->body_size > discarded_bytes_max(self));
    return self->extras.close || self->request.is_grpc ? reply(self) : true;
}

bool sw_exchange_begin(sw_server *server, sw_channel *channel, const char *method, const char *path,
                       sw_exchange **exchange)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    sw_exchange *self = *exchange = sw_alloc(1, sizeof *self);
    if (!self)
        return sw_reply_send(channel, &(sw_response){.body.failed = true}, (sw_reply_extras){.close = true});
    self->server = server;
    self->channel = channel;
    self->match = sw_router_find(server->options.routes, method, path);
    self->began_ns = sw_clock_monotonic();
    self->request = server->options.request;
    self->request.method = method;
    self->request.path = path;
    self->request.body = &self->upload.body;
    self->request.tenant = sw_text("");
    self->request.now_ns = sw_clock_now();
    self->request.cancelled = &server->cancelled;
    self->response = blank_response();
    self->counted = !server->stopping || (sw_exchange_is(self, SW_ROUTE_REPORT) && !server->cancelled);
    server->open_requests += self->counted;
    return take_head(self);
}

void sw_exchange_end(sw_exchange *self)
{
    if (!self)
        return;
    sw_exchange_note_end(self);
    self->server->open_requests -= self->counted;
    sw_release_body(self);
    sw_buffer_free(&self->response.body);
    sw_arena_free(&self->arena);
    sw_free(self);
}
