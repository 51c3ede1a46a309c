/* Decides from a request's head whether it may use its route, and as which tenant. */
#pragma once

#include "http/proxy.h"
#include "http/tokens.h"

typedef struct {
    sw_tokens *tokens;               /* NULL lets anyone do anything, as the one tenant */
    sw_proxy *proxy;                 /* or NULL. It needs `tokens`, though there may be none in it */
    const char *const *cors_origins; /* pages that may upload; "*" for all */
    size_t cors_origin_count;
    const char *const *hosts; /* names by which a collector without tokens may be called; "*" for all */
    size_t host_count;
} sw_access_rules;

typedef struct {
    unsigned refusal; /* an HTTP status, or 0 */
    sw_grant grant;   /* empty for a public route */
    /* The page that may read the reply, whatever it is; or NULL. It lives as long as the request. */
    const char *cors_origin;
} sw_access;

/* The parameters must have been read. A key among them is taken out, so that no handler can store or quote it.
 * `error` is set for a refusal. */
sw_access sw_access_decide(const sw_access_rules *rules, const sw_route *route, sw_request *request, int socket,
                           sw_error *error);

/* The same for a browser's question whether a page may use this route, which comes without a token. */
sw_access sw_access_preflight(const sw_access_rules *rules, const sw_route *route, const sw_request *request,
                              sw_error *error);
