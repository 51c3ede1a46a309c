#include "http/http1/daemon.h"

#include <gnutls/abstract.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "http/http1/connections.h"

struct sw_http1 {
    sw_connections connections;
    struct MHD_Daemon *daemon;
};

/* The library calls this once for the head, once for each piece of the body, once at the body's end, and once more
 * after each resume. */
static enum MHD_Result advance(void *server, struct MHD_Connection *handle, const char *path, const char *method,
                               const char *version, const char *data, size_t *size, void **state)
{
    (void)version;
    sw_exchange *exchange = *state;
    sw_connection *connection = NULL;
    bool goes_on = false;
    if (exchange) {
        goes_on = *size ? sw_exchange_take_body(exchange, sw_slice_of(data, *size)) : sw_exchange_advance(exchange);
        *size = 0;
    } else if ((connection = sw_connection_of(handle))) {
        sw_connection_begin_request(connection);
        goes_on = sw_exchange_begin(server, &connection->channel, method, path, &exchange);
        *state = exchange;
    }
    return goes_on ? MHD_YES : MHD_NO;
}

static void complete(void *context, struct MHD_Connection *handle, void **state, enum MHD_RequestTerminationCode reason)
{
    (void)context;
    (void)reason;
    sw_connection *connection = sw_connection_of(handle);
    if (connection)
        sw_connection_await_request(connection);
    sw_exchange_end(*state);
    *state = NULL;
}

/* The library would decode "%2F" before the path is split, and let "%00" cut it short. */
static size_t keep_escapes(void *context, struct MHD_Connection *handle, char *text)
{
    (void)context;
    (void)handle;
    return strlen(text);
}

__attribute__((format(printf, 2, 0))) static void log_library_message(void *context, const char *format,
                                                                      va_list arguments)
{
    (void)context;
    char text[256];
    vsnprintf(text, sizeof text, format, arguments);
    sw_log(SW_LOG_DEBUG, "http: %.*s", (int)strcspn(text, "\n"), text);
}

/* The library wants credentials of its own, which it could never replace. Each connection is given ours instead. */
/* NOLINTBEGIN(readability-non-const-parameter): the signature is GnuTLS's. */
static int refuse_handshake(gnutls_session_t session, const gnutls_datum_t *authorities, int authority_count,
                            const gnutls_pk_algorithm_t *algorithms, int algorithm_count, gnutls_pcert_st **chain,
                            unsigned *chain_count, gnutls_privkey_t *key)
{
    (void)session, (void)authorities, (void)authority_count, (void)algorithms, (void)algorithm_count;
    (void)chain, (void)chain_count, (void)key;
    return -1;
}
/* NOLINTEND(readability-non-const-parameter) */

sw_status sw_http1_start(const sw_transport_options *options, sw_http1 **http1, sw_error *error)
{
    sw_http1 *self = *http1 = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    sw_server *server = options->server;
    const sw_server_limits *limits = &server->options.limits;
    self->connections = (sw_connections){
        /* A kept connection may first stand idle for almost the whole timeout. */
        .head_timeout_ns = limits->idle_timeout_ns + SW_MIN(limits->idle_timeout_ns, limits->request_timeout_ns),
        .occupancy = options->occupancy,
        .certificate = options->certificate,
        .lock = PTHREAD_MUTEX_INITIALIZER};

    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, __extension__(void *) refuse_handshake},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, SW_TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem common[] = {
        {MHD_OPTION_EXTERNAL_LOGGER, (intptr_t)log_library_message, NULL},
        /* The port keeps to the real limit. A thread that is added a connection past its part of this one deadlocks. */
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)(2 * options->occupancy->count_max * options->thread_count), NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, (limits->idle_timeout_ns + SW_SECOND - 1) / SW_SECOND, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)complete, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)sw_connections_notify, &self->connections},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_escapes, NULL},
        {MHD_OPTION_THREAD_POOL_SIZE, (intptr_t)options->thread_count, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags =
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG | MHD_USE_NO_LISTEN_SOCKET;
    self->daemon = MHD_start_daemon(flags | (options->certificate ? MHD_USE_TLS : 0), 0, NULL, NULL, advance, server,
                                    MHD_OPTION_ARRAY, common, options->certificate ? MHD_OPTION_ARRAY : MHD_OPTION_END,
                                    tls, MHD_OPTION_END);
    return self->daemon ? SW_OK : SW_FAIL(error, SW_ERR_IO, "cannot start the HTTP server");
}

void sw_http1_add(sw_http1 *http1, int socket)
{
    /* Nothing asks the library for the peer's address. The library closes the socket if it fails. */
    const struct sockaddr_storage address = {.ss_family = AF_INET};
    if (MHD_add_connection(http1->daemon, socket, (const struct sockaddr *)&address, sizeof address) != MHD_YES)
        http1->connections.occupancy->connections--;
}

void sw_http1_sweep(sw_http1 *http1)
{
    sw_connections_sweep(&http1->connections);
}

void sw_http1_stop(sw_http1 *http1)
{
    if (http1 && http1->daemon)
        MHD_stop_daemon(http1->daemon);
    sw_free(http1);
}
