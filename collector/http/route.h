/* What a route is written against: a request in, a response or an error out. Nothing here knows the HTTP library.
 *
 *     static sw_status get_values(const sw_request *request, sw_response *response, sw_error *error) ...
 *     static const sw_route routes[] = {
 *         {.method = "GET", .path = "/v1/labels/{}/values", .parameters = "selector from until", .handle = get_values},
 *     };
 *     const sw_route_group sw_label_routes = {routes, SW_COUNT(routes)};
 *
 * The group then gets a row in api/route_table.c. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/worker_pool.h"
#include "http/transport.h"
#include "store/sink.h"
#include "store/source.h"

/* All that it points at lives until the response has been sent. */
typedef struct {
    const char *method;
    const char *path;   /* as it was sent */
    sw_slice path_part; /* what the last "{}" in the route's path matched; decoded like a parameter */
    /* Percent-decoded, with no NUL inside. They are valid UTF-8, except in an upload, whose text is repaired later. */
    const sw_parameter *parameters;
    size_t parameter_count;
    const sw_parameter *headers; /* as they were sent */
    size_t header_count;
    bool is_grpc;    /* then the body is the call's message, and the response's body is the reply's */
    sw_buffer *body; /* its Content-Encoding is undone. The handler of a route that stores may take it over */

    sw_slice tenant;
    sw_slice key;    /* the token, if it came in the URL */
    sw_slice user;   /* whom a trusted proxy has signed in, in place of a token; else empty */
    unsigned scopes; /* of sw_scope: what its token allows */
    sw_sink *sink;
    sw_source *source;
    struct sw_symbol_store *symbols;
    struct sw_crash_walks *walks;
    struct sw_triage *triage;
    size_t inflated_bytes_max;
    int64_t now_ns; /* its arrival: what "now" means in all its parameters */

    int64_t deadline_ns;          /* on sw_clock_monotonic; 0 for none */
    const atomic_bool *cancelled; /* may be NULL */
    sw_channel *channel;          /* of a query, which ends when its client leaves, or of a stream; else NULL */
    sw_job *job;                  /* of a query that only reads, and so can start again; else NULL */
    sw_job_lane *heavy_lane;      /* where it waits if it turns out heavy */
    struct sw_collector *collector;
} sw_request;

#define SW_DOWNLOAD_NAME_SIZE 256

typedef struct {
    unsigned status;                           /* 200 unless changed */
    const char *content_type;                  /* application/json unless changed; a string that is never freed */
    sw_buffer body;                            /* the server checks `failed`, and frees it */
    char download_name[SW_DOWNLOAD_NAME_SIZE]; /* if set, browsers save the body under it; unsafe characters are
                                                  replaced */
    sw_header headers[6];                      /* their strings outlive the request, and hold no user's text */
    sw_header trailers[4];                     /* the same; the last stays empty */
    sw_stream stream;                          /* the body of SW_ROUTE_EVENTS */
} sw_response;

/* Runs on a worker thread, and may block. On failure the response is discarded, and the error is sent as
 * application/problem+json: MALFORMED 400, NOT_FOUND 404, CONFLICT 409, LIMIT 413, UNSUPPORTED 415, CORRUPT 500, and
 * MEMORY, BUSY and IO 503. */
typedef sw_status sw_route_handler(const sw_request *request, sw_response *response, sw_error *error);

typedef enum {
    SW_ROUTE_QUERY,  /* on the query workers */
    SW_ROUTE_QUICK,  /* on the connection's thread, so it never blocks, and answers under any load */
    SW_ROUTE_EVENTS, /* the same, but its handler opens a stream, and it is refused during a stop */
    SW_ROUTE_UPLOAD, /* has a body: see upload.h */
    SW_ROUTE_WRITE,  /* has a body of up to --max-body, and a handler that may wait for the disk */
    SW_ROUTE_REPORT, /* the same for a crash report, which is still taken when other uploads are told to try again */
    SW_ROUTE_KINDS,
} sw_route_kind;

/* What a token must allow. */
typedef enum {
    SW_SCOPE_USUAL = 0, /* upload for UPLOAD, WRITE and REPORT routes; otherwise read for GET, and admin for the rest */
    SW_SCOPE_UPLOAD = 1,
    SW_SCOPE_READ = 2,
    SW_SCOPE_ADMIN = 4,
    SW_SCOPE_SYMBOLS = 8, /* these two are parts of what admin allows */
    SW_SCOPE_TRIAGE = 16,
    SW_SCOPE_ANY = 31,    /* any token will do */
    SW_SCOPE_PUBLIC = 32, /* no token is needed, and the request has no tenant. Only for SW_ROUTE_QUICK */
} sw_scope;

/* The largest body of a query. */
#define SW_QUERY_BODY_BYTES_MAX ((size_t)1 << 20)

/* Writes a refusal in another protocol's form. `response` is empty, but for the HTTP status that /v1 would give, which
 * this may change. The request may lack its parameters and body. */
typedef void sw_route_refusal(const sw_request *request, const char *detail, sw_response *response);

typedef struct sw_route {
    const char *method; /* a GET route also answers HEAD */
    const char *path;   /* segments may be "{}". A path without one wins over a path with one */
    /* The names that it takes, with spaces between. "label*" may be repeated; "*" alone allows anything. Any other
     * parameter, or a second of one name, gets a 400 before the handler runs. NULL for none. */
    const char *parameters;
    sw_route_handler *handle;
    const struct sw_upload_protocol *upload; /* in place of `handle`, for SW_ROUTE_UPLOAD */
    sw_route_kind kind;
    sw_scope scope;
    bool takes_body;          /* for a SW_ROUTE_QUERY that can start again, as one by GET can */
    bool takes_grpc;          /* it is also a unary method of gRPC: see grpc.h */
    bool any_prefix;          /* the path may have more segments in front */
    bool takes_key;           /* its token may be in the URL, as that of a SW_ROUTE_REPORT may */
    bool hangs_up;            /* in place of "try again", which its senders take as final, the connection closes */
    sw_route_refusal *refuse; /* NULL for application/problem+json */
    /* Once the body is in: another route with a body and the same scope, which is to handle it; or NULL. */
    const struct sw_route *(*divert)(const sw_request *request);
} sw_route;

typedef struct {
    const sw_route *routes;
    size_t count;
} sw_route_group;

static inline bool sw_route_stores(const sw_route *route)
{
    return route->kind == SW_ROUTE_UPLOAD || route->kind == SW_ROUTE_WRITE || route->kind == SW_ROUTE_REPORT;
}

/* The first value of this name. Empty if there is none: "limit=" means the same as no limit parameter. */
sw_slice sw_request_parameter(const sw_request *request, const char *name);

/* Steps through a repeated one: `for (size_t at = 0; sw_request_next_parameter(request, "label", &at, &value);)`. */
bool sw_request_next_parameter(const sw_request *request, const char *name, size_t *at, sw_slice *value);

/* The first header of this name, in any case; or empty. */
sw_slice sw_request_header(const sw_request *request, const char *name);

/* These parse a parameter as base/quantity.h does, and name it in the error. One that is missing or empty leaves the
 * value as it was, so set the default first. */
sw_status sw_request_integer(const sw_request *request, const char *name, int64_t least, int64_t most, int64_t *value,
                             sw_error *error);
sw_status sw_request_real(const sw_request *request, const char *name, double *value, sw_error *error);
sw_status sw_request_flag(const sw_request *request, const char *name, bool *value, sw_error *error);
sw_status sw_request_duration(const sw_request *request, const char *name, int64_t *duration_ns, sw_error *error);
sw_status sw_request_time(const sw_request *request, const char *name, int64_t *time_ns, sw_error *error);

/* SW_ERR_BUSY once the request is past its deadline, its client has left, the collector is stopping, or it is heavy
 * and must wait for its turn, when its handler runs again. A long query calls it now and then, and returns what it
 * gives. It takes the request as a plain pointer, to serve as a callback for
 * code below http/. */
sw_status sw_request_check(const void *request, sw_error *error);
