/* Moves bytes between a socket and its session. While the peer does not read, it is not read from either, so what
 * waits to be sent stays small. */
#pragma once

#include "http/http2/session.h"
#include "http/http2/socket.h"

typedef struct {
    const sw_transport_options *options;
    sw_http2_socket socket;
    sw_http2_session *session;
    sw_buffer output;
    size_t written;      /* of the output */
    int64_t deadline_ns; /* for a handshake, a write that waits, or lingering; 0 for none */
    bool lingers;        /* all is said. Closing with bytes unread would reset it, and could cost the peer the last */
} sw_http2_connection;

/* Reads if `may_read`, and writes, as far as the socket allows and as is fair to others. Returns one of SW_SOCKET_*. */
int sw_http2_connection_move(sw_http2_connection *connection, bool may_read, int64_t now_ns);
