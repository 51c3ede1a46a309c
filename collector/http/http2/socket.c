#include "http/http2/socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

sw_status sw_http2_tls_load(sw_http2_tls *tls, const sw_transport_options *options, sw_error *error)
{
    tls->certificate = options->certificate;
    int code = tls->certificate ? gnutls_priority_init(&tls->priorities, SW_TLS_PRIORITIES, NULL) : 0;
    return code >= 0 ? SW_OK : SW_FAIL(error, SW_ERR_IO, "cannot start TLS for HTTP/2: %s", gnutls_strerror(code));
}

void sw_http2_tls_free(sw_http2_tls *tls)
{
    if (tls->priorities)
        gnutls_priority_deinit(tls->priorities);
}

bool sw_http2_socket_open(sw_http2_socket *socket, int file, const sw_http2_tls *tls)
{
    *socket = (sw_http2_socket){.file = file, .is_ready = !tls->certificate};
    setsockopt(file, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (socket->is_ready)
        return true;
    gnutls_session_t session = NULL;
    if (gnutls_init(&session, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) < 0)
        return false;
    socket->tls = session;
    gnutls_transport_set_int(session, file);
    gnutls_datum_t protocol = datum_of("h2");
    socket->credentials = sw_certificate_give_to(tls->certificate, session);
    return socket->credentials && gnutls_priority_set(session, tls->priorities) >= 0 &&
           gnutls_alpn_set_protocols(session, &protocol, 1, GNUTLS_ALPN_MANDATORY) >= 0;
}

/* Any other error ends the connection. So does a wish to renegotiate, which HTTP/2 forbids. */
static bool must_wait(const sw_http2_socket *socket, ssize_t result)
{
    if (socket->tls)
        return result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED;
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

ssize_t sw_http2_socket_shake_hands(sw_http2_socket *socket)
{
    int code = gnutls_handshake(socket->tls);
    if (must_wait(socket, code))
        return gnutls_record_get_direction(socket->tls) ? SW_SOCKET_WAITS_TO_WRITE : SW_SOCKET_WAITS_TO_READ;
    socket->is_ready = code == 0;
    if (!socket->is_ready)
        gnutls_alert_send_appropriate(socket->tls, code);
    return socket->is_ready ? 0 : SW_SOCKET_ENDED;
}

ssize_t sw_http2_socket_read(sw_http2_socket *socket, uint8_t *out, size_t capacity)
{
    ssize_t size = socket->tls ? gnutls_record_recv(socket->tls, out, capacity) : recv(socket->file, out, capacity, 0);
    if (size > 0)
        return size;
    return must_wait(socket, size) ? SW_SOCKET_WAITS_TO_READ : SW_SOCKET_ENDED;
}

ssize_t sw_http2_socket_write(sw_http2_socket *socket, sw_slice bytes)
{
    ssize_t size = socket->tls ? gnutls_record_send(socket->tls, bytes.data, bytes.size)
                               : send(socket->file, bytes.data, bytes.size, MSG_NOSIGNAL);
    if (size > 0)
        return size;
    return must_wait(socket, size) ? SW_SOCKET_WAITS_TO_WRITE : SW_SOCKET_ENDED;
}

void sw_http2_socket_end(sw_http2_socket *socket)
{
    if (socket->tls)
        gnutls_bye(socket->tls, GNUTLS_SHUT_WR);
    shutdown(socket->file, SHUT_WR);
}

void sw_http2_socket_close(sw_http2_socket *socket)
{
    if (socket->tls)
        gnutls_deinit(socket->tls);
    sw_tls_credentials_release(socket->credentials);
    if (socket->file >= 0)
        close(socket->file);
    *socket = (sw_http2_socket){.file = -1};
}
