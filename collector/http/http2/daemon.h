/* HTTP/2, plain or over TLS. A few threads move the bytes of all connections, and each connection stays with one. */
#pragma once

#include "http/transport_options.h"

typedef struct sw_http2 sw_http2;

/* `*http2` must be stopped whatever the result. */
sw_status sw_http2_start(const sw_transport_options *options, sw_http2 **http2, sw_error *error);

/* Takes over a connected socket, of which nothing has been read. Only one thread may call it. */
void sw_http2_add(sw_http2 *http2, int socket);

/* After sw_server_cancel. Each peer is told by GOAWAY which of its streams were seen. It may be NULL. */
void sw_http2_stop(sw_http2 *http2);
