/* HTTP/1.1, plain or over TLS, by libmicrohttpd. A few threads move the bytes of all connections. */
#pragma once

#include "http/transport_options.h"

typedef struct sw_http1 sw_http1;

/* `*http1` must be stopped whatever the result. */
sw_status sw_http1_start(const sw_transport_options *options, sw_http1 **http1, sw_error *error);

/* Takes over a connected socket, of which nothing has been read. */
void sw_http1_add(sw_http1 *http1, int socket);

/* Closes the connections that are past their deadlines. Call it about once a second. */
void sw_http1_sweep(sw_http1 *http1);

/* After sw_server_cancel: the library aborts the process if a connection is still suspended. It may be NULL. */
void sw_http1_stop(sw_http1 *http1);
