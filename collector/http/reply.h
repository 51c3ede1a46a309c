/* Sends responses, and is the one place where an error becomes application/problem+json. */
#pragma once

#include <microhttpd.h>

#include "http/route.h"

/* Replaces the response with the problem (RFC 9457) for a status that is not SW_OK. Call it on the thread whose
 * allocation failed, if one did: a request that can never fit gets 413 rather than 503, and `error` is reworded. */
void sw_response_fail(sw_response *response, sw_status status, sw_error *error);

/* The same for an HTTP status. */
void sw_response_set_problem(sw_response *response, unsigned http_status, const char *detail);

typedef struct {
    const char *allowed_methods; /* for a 405 */
    const char *cors_origin;     /* the page that may read it; or NULL */
    unsigned retry_seconds;      /* for a 429 or 503; 0 for soon */
    bool close;
} sw_reply_extras;

/* Queues the response, taking its body. If that has failed, the response becomes a 503 that needs no memory of ours. */
enum MHD_Result sw_reply_send(struct MHD_Connection *connection, sw_response *response, sw_reply_extras extras);
