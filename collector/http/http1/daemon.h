/* HTTP/1.1, plain or over TLS, by libmicrohttpd. A few threads move the bytes of all connections. */
#pragma once

#include "http/server.h"

typedef struct sw_http1 sw_http1;

typedef struct {
    int socket;                  /* listening; the daemon closes it */
    const char *tls_certificate; /* PEM, with its chain; both are NULL for plain HTTP */
    const char *tls_key;
} sw_http1_options;

/* `*http1` is set before the first request, and must be stopped whatever the result. */
sw_status sw_http1_start(sw_server *server, const sw_http1_options *options, sw_http1 **http1, sw_error *error);

size_t sw_http1_connection_count(const sw_http1 *http1);

/* Closes the connections that are past their deadlines, and returns how many. Call it about once a second. */
size_t sw_http1_sweep(sw_http1 *http1);

/* From now on a new connection is refused, as by a host that has no collector. It may be NULL. */
void sw_http1_stop_listening(sw_http1 *http1);

/* After sw_server_cancel: the library aborts the process if a connection is still suspended. It may be NULL. */
void sw_http1_stop(sw_http1 *http1);
