#include "http/admission.h"

#include "http/body.h"
#include "http/request_head.h"

/* As sw_workers_load counts it: enough that no worker runs dry when uploads come in bursts. */
#define LOAD_MAX_WHEN_SHORT 32

static void refuse_path(sw_exchange *self, const char *method)
{
    const char *path = self->request.path;
    if (self->match.allowed_methods[0]) {
        sw_error_set(&self->error, "%.120s takes %s, not %.20s", path, self->match.allowed_methods, method);
        sw_exchange_refuse(self, SW_HTTP_METHOD_NOT_ALLOWED);
    } else {
        sw_exchange_fail(self, SW_FAIL(&self->error, SW_ERR_NOT_FOUND, "there is no route %.120s", path));
    }
}

static void answer_preflight(sw_exchange *self, const char *method)
{
    self->match = sw_router_find(self->server->options.routes, method, self->request.path);
    if (!self->match.route) {
        refuse_path(self, method);
        return;
    }
    sw_access access =
        sw_access_preflight(&self->server->options.access, self->match.route, &self->request, &self->error);
    self->match.route = NULL;
    self->extras.cors_origin = access.cors_origin;
    self->response.status = SW_HTTP_NO_CONTENT;
    if (access.refusal)
        sw_exchange_refuse(self, access.refusal);
}

/* Returns an HTTP status to refuse with, or 0. */
static unsigned identify(sw_exchange *self)
{
    sw_access access = sw_access_decide(&self->server->options.access, self->match.route, &self->request,
                                        self->channel->socket, &self->error);
    self->extras.cors_origin = access.cors_origin;
    if (access.refusal || !access.grant.scopes)
        return access.refusal;
    sw_server *server = self->server;
    self->grant = access.grant;
    sw_slice name = sw_text(self->grant.tenant);
    self->tenant = sw_tenant_find(&server->tenants, name, server->options.limits.tenant_bytes_per_second);
    if (!self->tenant)
        return SW_FAIL(&self->error, SW_HTTP_SERVICE_UNAVAILABLE, "there is no memory for another tenant");
    self->request.tenant = name;
    self->request.scopes = access.grant.scopes;
    if (!sw_exchange_stores(self))
        return 0;
    self->extras.retry_seconds =
        sw_tenant_admit_upload(self->tenant, sw_exchange_is(self, SW_ROUTE_REPORT), &self->error);
    return self->extras.retry_seconds ? SW_HTTP_TOO_MANY_REQUESTS : 0;
}

static sw_status begin(sw_exchange *self)
{
    const sw_route *route = self->match.route;
    if (!self->counted && route->kind != SW_ROUTE_QUICK)
        return SW_FAIL(&self->error, SW_ERR_BUSY, "the collector is stopping");
    const sw_server_options *options = &self->server->options;
    if (route->kind != SW_ROUTE_QUICK && options->quick_only_reason)
        return SW_FAIL(&self->error, SW_ERR_NOT_FOUND, "%s", options->quick_only_reason);
    SW_TRY(sw_route_check_parameters(route, &self->request, &self->error));
    if (route->upload)
        SW_TRY(sw_upload_prepare(route->upload, &self->request, &self->upload, &self->error));
    if (!sw_exchange_has_body(self))
        return SW_OK;
    SW_TRY(sw_body_read_codings(&self->request, &self->codings, &self->error));
    return sw_body_check_size((uint64_t)SW_MAX(self->body_size, 0), options->limits.body_bytes_max, &self->error);
}

void sw_admit_head(sw_exchange *self)
{
    sw_request *request = &self->request;
    sw_slice asked_method = sw_request_header(request, "Access-Control-Request-Method");
    if (asked_method.size && strcmp(request->method, "OPTIONS") == 0) {
        answer_preflight(self, (const char *)asked_method.data);
        return;
    }
    if (!self->match.route) {
        refuse_path(self, request->method);
        return;
    }
    sw_exchange_fail(self, sw_request_read_url(request, self->channel, self->match.path_part, !sw_exchange_stores(self),
                                               &self->arena, &self->error));
    unsigned refusal = self->failed ? 0 : identify(self);
    if (refusal)
        sw_exchange_refuse(self, refusal);
    else if (!self->failed)
        sw_exchange_fail(self, begin(self));
}

/* Bodies that only wait must leave memory to decode them in, and to other tenants. A request's own bytes are left
 * out, so that the size of one alone never refuses it here. */
static sw_status check_share(sw_exchange *self)
{
    if (!sw_exchange_stores(self))
        return self->body_bytes <= SW_QUERY_BODY_BYTES_MAX
                   ? SW_OK
                   : SW_FAIL(&self->error, SW_ERR_LIMIT, "a query's body is larger than the limit of 1 MiB");
    if (sw_exchange_is(self, SW_ROUTE_REPORT) ||
        self->tenant->body_bytes - self->held_bytes <= sw_share_bytes(SW_SHARE_TENANT_BODIES))
        return SW_OK;
    return SW_FAIL(&self->error, SW_ERR_BUSY, "the tenant's other uploads hold a quarter of --max-memory");
}

void sw_admit_body(sw_exchange *self, sw_slice bytes)
{
    if (self->failed || !sw_exchange_has_body(self))
        return;
    SW_BUDGET_FOR_BLOCK(budget, .class = sw_exchange_budget(self));
    sw_status status = check_share(self);
    if (status == SW_OK)
        status = sw_body_receive(&self->upload.body, bytes, self->body_size,
                                 self->server->options.limits.body_bytes_max, &self->error);
    sw_exchange_fail(self, status);
    if (self->failed) {
        sw_release_body(self);
        return;
    }
    self->tenant->body_bytes += self->upload.body.capacity - self->held_bytes;
    self->held_bytes = self->upload.body.capacity;
    if (sw_exchange_stores(self))
        sw_tenant_pay(self->tenant, sw_exchange_is(self, SW_ROUTE_REPORT), bytes.size);
}

bool sw_exchange_is_bomb(const sw_exchange *self)
{
    return sw_exchange_is(self, SW_ROUTE_UPLOAD) &&
           sw_looks_like_bomb(sw_buffer_slice(&self->upload.body), self->request.inflated_bytes_max);
}

/* With memory short, an upload in a long line would most likely be refused at its end, after a wait and half of its
 * work, and the line would take what queries need. A tenant with nothing under way always gets in. */
sw_status sw_admit_to_line(sw_exchange *self)
{
    if (!sw_exchange_is(self, SW_ROUTE_UPLOAD) || !sw_memory_is_short() || sw_exchange_is_bomb(self))
        return SW_OK;
    sw_workers *workers = self->server->workers[SW_ROUTE_UPLOAD];
    size_t load = sw_workers_load(workers, &self->tenant->lanes[SW_ROUTE_UPLOAD]);
    const sw_sink *sink = self->request.sink;
    bool is_full = load >= LOAD_MAX_WHEN_SHORT;
    if (!is_full && !(load && sink->is_behind && sink->is_behind(sink)))
        return SW_OK;
    sw_workers_note_overload(workers);
    return SW_FAIL(&self->error, SW_ERR_BUSY, "--max-memory is nearly used up, and %s",
                   is_full ? "the tenant has uploads waiting" : "sealing must catch up");
}

void sw_release_body(sw_exchange *self)
{
    sw_incoming_free(&self->upload);
    if (self->held_bytes)
        self->tenant->body_bytes -= self->held_bytes;
    self->held_bytes = 0;
}
