#include "http/http1/daemon.h"

#include <fcntl.h>
#include <gnutls/abstract.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "http/http1/connections.h"

/* A thread with a daemon of its own. The library's threads will not do: one that gets a multiple of 128 events at once
 * waits for more before it sees to them, which on a quiet server lasts until those connections time out. */
typedef struct {
    sw_connections connections;
    struct MHD_Daemon *daemon;
    int arrivals[2]; /* a pipe of new sockets, whose end stops the thread */
    pthread_t thread;
    bool is_running;
} loop;

struct sw_http1 {
    size_t next;
    size_t count;
    loop loops[];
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

/* False once no more can come. */
static bool add_arrivals(loop *self)
{
    /* Nothing asks the library for the peer's address. The library closes a socket that it fails to add. */
    const struct sockaddr_storage address = {.ss_family = AF_INET};
    int sockets[256];
    ssize_t size = read(self->arrivals[0], sockets, sizeof sockets);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *sockets; i++) {
        if (MHD_add_connection(self->daemon, sockets[i], (const struct sockaddr *)&address, sizeof address) != MHD_YES)
            self->connections.occupancy->connections--;
    }
    return size != 0;
}

static void *run(void *context)
{
    loop *self = context;
    struct pollfd files[] = {
        {.fd = self->arrivals[0], .events = POLLIN},
        {.fd = self->connections.bell, .events = POLLIN},
        {.fd = MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, .events = POLLIN}};
    for (bool goes_on = true; goes_on;) {
        MHD_UNSIGNED_LONG_LONG patience_ms = INT_MAX;
        MHD_get_timeout(self->daemon, &patience_ms);
        if (poll(files, SW_COUNT(files), (int)SW_MIN(patience_ms, INT_MAX)) < 0)
            continue;
        goes_on = !files[0].revents || add_arrivals(self);
        if (files[1].revents)
            eventfd_read(self->connections.bell, &(eventfd_t){0});
        MHD_run(self->daemon);
    }
    return NULL;
}

static bool start_loop(loop *self, const sw_transport_options *options)
{
    self->arrivals[0] = self->arrivals[1] = -1;
    sw_server *server = options->server;
    const sw_server_limits *limits = &server->options.limits;
    self->connections = (sw_connections){
        /* A kept connection may first stand idle for almost the whole timeout. */
        .head_timeout_ns = limits->idle_timeout_ns + SW_MIN(limits->idle_timeout_ns, limits->request_timeout_ns),
        .occupancy = options->occupancy,
        .certificate = options->certificate,
        .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER};

    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, __extension__(void *) refuse_handshake},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, SW_TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem common[] = {
        {MHD_OPTION_EXTERNAL_LOGGER, (intptr_t)log_library_message, NULL},
        /* The port keeps to the real limit. */
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)(2 * options->occupancy->count_max), NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, (limits->idle_timeout_ns + SW_SECOND - 1) / SW_SECOND, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)complete, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)sw_connections_notify, &self->connections},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_escapes, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG | MHD_USE_NO_LISTEN_SOCKET;
    self->daemon = MHD_start_daemon(flags | (options->certificate ? MHD_USE_TLS : 0), 0, NULL, NULL, advance, server,
                                    MHD_OPTION_ARRAY, common, options->certificate ? MHD_OPTION_ARRAY : MHD_OPTION_END,
                                    tls, MHD_OPTION_END);
    self->is_running = self->daemon && self->connections.bell >= 0 && pipe2(self->arrivals, O_CLOEXEC) == 0 &&
                       pthread_create(&self->thread, NULL, run, self) == 0;
    return self->is_running;
}

sw_status sw_http1_start(const sw_transport_options *options, sw_http1 **http1, sw_error *error)
{
    sw_http1 *self = *http1 = sw_alloc(1, sizeof *self + options->thread_count * sizeof(loop));
    if (!self)
        return SW_FAIL_MEMORY(error);
    while (self->count < options->thread_count) {
        if (!start_loop(&self->loops[self->count++], options))
            return SW_FAIL(error, SW_ERR_IO, "cannot start the HTTP server");
    }
    return SW_OK;
}

void sw_http1_add(sw_http1 *http1, int socket)
{
    const loop *chosen = &http1->loops[http1->next++ % http1->count];
    if (write(chosen->arrivals[1], &socket, sizeof socket) < 0) {
        close(socket);
        chosen->connections.occupancy->connections--;
    }
}

void sw_http1_sweep(sw_http1 *http1)
{
    for (size_t i = 0; i < http1->count; i++)
        sw_connections_sweep(&http1->loops[i].connections);
}

static void stop_loop(loop *self)
{
    close(self->arrivals[1]);
    if (self->is_running)
        pthread_join(self->thread, NULL);
    if (self->daemon)
        MHD_stop_daemon(self->daemon);
    close(self->arrivals[0]);
    close(self->connections.bell);
}

void sw_http1_stop(sw_http1 *http1)
{
    for (size_t i = 0; http1 && i < http1->count; i++)
        stop_loop(&http1->loops[i]);
    sw_free(http1);
}
