/* Sends responses, and is the one place where an error becomes application/problem+json. */
#pragma once

#include "http/route.h"

enum {
    SW_HTTP_OK = 200,
    SW_HTTP_NO_CONTENT = 204,
    SW_HTTP_BAD_REQUEST = 400,
    SW_HTTP_UNAUTHORIZED = 401,
    SW_HTTP_FORBIDDEN = 403,
    SW_HTTP_NOT_FOUND = 404,
    SW_HTTP_METHOD_NOT_ALLOWED = 405,
    SW_HTTP_CONFLICT = 409,
    SW_HTTP_CONTENT_TOO_LARGE = 413,
    SW_HTTP_UNSUPPORTED_MEDIA_TYPE = 415,
    SW_HTTP_TOO_MANY_REQUESTS = 429,
    SW_HTTP_HEAD_TOO_LARGE = 431,
    SW_HTTP_INTERNAL_SERVER_ERROR = 500,
    SW_HTTP_SERVICE_UNAVAILABLE = 503,
    SW_HTTP_STATUS_END = 600,
};

/* Replaces the response with the problem (RFC 9457) for a status that is not SW_OK. Call it on the thread whose
 * allocation failed, if one did: a request that can never fit gets 413 rather than 503, and `error` is reworded. */
void sw_response_fail(sw_response *response, sw_status status, sw_error *error);

/* The same for an HTTP status. */
void sw_response_set_problem(sw_response *response, unsigned http_status, const char *detail);

typedef struct {
    const char *allowed_methods; /* for a 405 */
    const char *cors_origin;     /* the page that may read it; or NULL */
    const char *cors_headers;    /* those that it asked to send; or NULL */
    unsigned retry_seconds;      /* for a 429 or 503; 0 for soon */
    bool close;
} sw_reply_extras;

/* Queues the response, taking its body. If that has failed, the response becomes a 503 that needs no memory of ours. */
bool sw_reply_send(sw_channel *channel, sw_response *response, sw_reply_extras extras);
