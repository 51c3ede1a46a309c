/* A connection's socket, plain or under TLS. No call blocks. */
#pragma once

#include <gnutls/gnutls.h>

#include "http/transport_options.h"

/* In place of a number of bytes. */
enum {
    SW_SOCKET_ENDED = -1,
    SW_SOCKET_WAITS_TO_READ = -2,
    SW_SOCKET_WAITS_TO_WRITE = -3,
};

/* What all connections share. A zeroed one stands for no TLS. */
typedef struct {
    sw_certificate *certificate;
    gnutls_priority_t priorities;
} sw_http2_tls;

/* It must be freed whatever the result. */
sw_status sw_http2_tls_load(sw_http2_tls *tls, const sw_transport_options *options, sw_error *error);
void sw_http2_tls_free(sw_http2_tls *tls);

typedef struct {
    int file;
    gnutls_session_t tls; /* or NULL */
    sw_tls_credentials *credentials;
    bool is_ready; /* its handshake is over, or it needs none */
} sw_http2_socket;

/* It must be closed whatever the result. */
bool sw_http2_socket_open(sw_http2_socket *socket, int file, const sw_http2_tls *tls);

/* Takes the handshake further, and gives 0 at its end. */
ssize_t sw_http2_socket_shake_hands(sw_http2_socket *socket);

/* With room for a TLS record, 16 KiB, nothing is held back that the file would not show as readable. */
ssize_t sw_http2_socket_read(sw_http2_socket *socket, uint8_t *out, size_t capacity);

/* After a wait, it must be given the same bytes again. */
ssize_t sw_http2_socket_write(sw_http2_socket *socket, sw_slice bytes);

/* Tells the peer that nothing more will be written. */
void sw_http2_socket_end(sw_http2_socket *socket);

/* It may be closed already. */
void sw_http2_socket_close(sw_http2_socket *socket);
