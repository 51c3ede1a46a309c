/* What is known of one request, for the files that carry it from its head to its reply. */
#pragma once

#include "encoding/inflate.h"
#include "http/grpc.h"
#include "http/server.h"
#include "http/tenants.h"
#include "http/upload.h"

struct sw_exchange {
    sw_server *server;
    sw_channel *channel;
    sw_route_match match;
    sw_request request;
    sw_arena arena;
    sw_grant grant;
    sw_tenant *tenant;  /* once it is admitted, unless its route is public */
    sw_incoming upload; /* of other requests, only the body */
    sw_job job;
    sw_grpc_call grpc; /* if the request is one */

    int64_t began_ns; /* these are on sw_clock_monotonic */
    int64_t dispatched_ns;
    int64_t body_size; /* as declared; negative if unknown */
    sw_content_codings codings;
    size_t body_bytes;
    unsigned lone_tries; /* of a query, that failed for memory */
    size_t held_bytes;   /* of them, those counted in the tenant's body_bytes */

    sw_response response;
    sw_reply_extras extras;
    sw_error error;
    bool failed;  /* `response` is a problem, and `error` its detail */
    bool counted; /* among the open requests */
    bool answered;
};

static inline bool sw_exchange_is(const sw_exchange *self, sw_route_kind kind)
{
    return self->match.route && self->match.route->kind == kind;
}

static inline bool sw_exchange_stores(const sw_exchange *self)
{
    return self->match.route && sw_route_stores(self->match.route);
}

static inline bool sw_exchange_has_body(const sw_exchange *self)
{
    return sw_exchange_stores(self) || (self->match.route && self->match.route->takes_body);
}

/* A crash report may use the memory that other requests may not. */
static inline sw_budget_class sw_exchange_budget(const sw_exchange *self)
{
    return sw_exchange_is(self, SW_ROUTE_REPORT) ? SW_BUDGET_RESERVE : SW_BUDGET_REQUEST;
}

/* Does nothing for SW_OK. */
static inline void sw_exchange_fail(sw_exchange *self, sw_status status)
{
    if (status == SW_OK)
        return;
    self->failed = true;
    sw_response_fail(&self->response, status, &self->error);
}

static inline void sw_exchange_refuse(sw_exchange *self, unsigned http_status)
{
    self->failed = true;
    sw_response_set_problem(&self->response, http_status, self->error.detail);
}
