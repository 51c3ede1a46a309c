#include "http/http1/daemon.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "http/http1/connections.h"

/* What the library allocates for each connection. TLS takes the rest. */
#define CONNECTION_BYTES ((size_t)34 << 10)
#define TLS_CONNECTION_BYTES ((size_t)64 << 10)

struct sw_http1 {
    sw_connections connections;
    struct MHD_Daemon *daemon;
    MHD_socket listener; /* once the library has given it back */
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

/* Raises the limit on open files as far as allowed, and leaves the store half of them. */
static size_t count_connections_allowed(size_t bytes_each)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    struct rlimit raised = {files.rlim_max, files.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        files = raised;
    return SW_MIN(files.rlim_cur / 2, sw_share_bytes(SW_SHARE_CONNECTIONS) / bytes_each);
}

sw_status sw_http1_start(sw_server *server, const sw_http1_options *options, sw_http1 **http1, sw_error *error)
{
    sw_http1 *self = *http1 = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    self->listener = MHD_INVALID_SOCKET;
    const sw_server_limits *limits = &server->options.limits;
    size_t bytes_each = options->tls_key ? TLS_CONNECTION_BYTES : CONNECTION_BYTES;
    self->connections = (sw_connections){
        /* A kept connection may first stand idle for almost the whole timeout. */
        .head_timeout_ns = limits->idle_timeout_ns + SW_MIN(limits->idle_timeout_ns, limits->request_timeout_ns),
        .count_max = count_connections_allowed(bytes_each),
        .bytes_each = bytes_each,
        .lock = PTHREAD_MUTEX_INITIALIZER};

    size_t thread_count = SW_MIN(SW_MAX(sw_core_count() / 4, 2), 8);
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options->tls_certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)options->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem common[] = {
        {MHD_OPTION_EXTERNAL_LOGGER, (intptr_t)log_library_message, NULL},
        {MHD_OPTION_LISTEN_SOCKET, options->socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)self->connections.count_max, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, (limits->idle_timeout_ns + SW_SECOND - 1) / SW_SECOND, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)complete, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)sw_connections_notify, &self->connections},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_escapes, NULL},
        {MHD_OPTION_THREAD_POOL_SIZE, (intptr_t)thread_count, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG;
    self->daemon =
        MHD_start_daemon(flags | (options->tls_key ? MHD_USE_TLS : 0), 0, NULL, NULL, advance, server, MHD_OPTION_ARRAY,
                         common, options->tls_key ? MHD_OPTION_ARRAY : MHD_OPTION_END, tls, MHD_OPTION_END);
    if (self->daemon)
        return SW_OK;
    return SW_FAIL(error, SW_ERR_IO, "cannot start the HTTP server%s",
                   options->tls_key ? "; --tls-cert and --tls-key must be a matching pair in PEM, with no passphrase"
                                    : "");
}

size_t sw_http1_connection_count(const sw_http1 *http1)
{
    return http1->connections.count;
}

size_t sw_http1_sweep(sw_http1 *http1)
{
    return sw_connections_sweep(&http1->connections);
}

/* The library's threads may look at the socket until they end, so it is only shut down here. */
void sw_http1_stop_listening(sw_http1 *http1)
{
    if (http1 && http1->daemon && (http1->listener = MHD_quiesce_daemon(http1->daemon)) != MHD_INVALID_SOCKET)
        shutdown(http1->listener, SHUT_RDWR);
}

void sw_http1_stop(sw_http1 *http1)
{
    if (http1 && http1->daemon)
        MHD_stop_daemon(http1->daemon);
    if (http1 && http1->listener != MHD_INVALID_SOCKET)
        close(http1->listener);
    sw_free(http1);
}
