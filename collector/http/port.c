#include "http/port.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "http/http1/daemon.h"
#include "http/http2/daemon.h"
#include "http/sniff.h"

/* What the libraries allocate for each connection. TLS takes the rest. */
#define CONNECTION_BYTES ((size_t)34 << 10)
#define TLS_CONNECTION_BYTES ((size_t)64 << 10)
#define EVENTS_MAX 64
#define FULL_PAUSE_MS 10
#define SWEEP_INTERVAL_MS 250

/* A connection that has not yet shown its protocol. */
typedef struct newcomer {
    TAILQ_ENTRY(newcomer) link;
    int socket;
    int64_t accepted_ns;
} newcomer;

struct sw_port {
    sw_transport_options shared;
    sw_occupancy occupancy;
    sw_http1 *http1;
    sw_http2 *http2;

    int listener;
    int poller;
    int stop_signal;
    pthread_t thread;
    bool is_listening;
    TAILQ_HEAD(, newcomer) newcomers; /* the oldest first */
};

static void hang_up(sw_port *self, int socket)
{
    close(socket);
    self->occupancy.connections--;
}

static sw_sniffed peek(const sw_port *self, int socket)
{
    uint8_t bytes[SW_SNIFF_BYTES_MAX];
    bool is_tls = self->shared.certificate;
    ssize_t size = recv(socket, bytes, is_tls ? sizeof bytes : 32, MSG_PEEK);
    return sw_sniff(sw_slice_of(bytes, (size_t)SW_MAX(size, 0)), is_tls);
}

static void hand_over(sw_port *self, int socket, sw_sniffed protocol)
{
    if (protocol == SW_SNIFFED_HTTP1)
        sw_http1_add(self->http1, socket);
    else if (protocol == SW_SNIFFED_HTTP2)
        sw_http2_add(self->http2, socket);
    else
        hang_up(self, socket);
}

static void see_off(sw_port *self, newcomer *waiting, sw_sniffed protocol)
{
    epoll_ctl(self->poller, EPOLL_CTL_DEL, waiting->socket, NULL);
    hand_over(self, waiting->socket, protocol);
    TAILQ_REMOVE(&self->newcomers, waiting, link);
    sw_free(waiting);
}

static void welcome(sw_port *self, int socket)
{
    self->occupancy.connections++;
    sw_sniffed protocol = peek(self, socket);
    newcomer *waiting = protocol == SW_SNIFFED_TOO_LITTLE ? sw_alloc(1, sizeof *waiting) : NULL;
    /* By edges, since the bytes that were looked at stay where they are. */
    struct epoll_event wanted = {.events = EPOLLIN | EPOLLRDHUP | EPOLLET, .data.ptr = waiting};
    if (waiting && epoll_ctl(self->poller, EPOLL_CTL_ADD, socket, &wanted) == 0) {
        *waiting = (newcomer){.socket = socket, .accepted_ns = sw_clock_monotonic()};
        TAILQ_INSERT_TAIL(&self->newcomers, waiting, link);
        return;
    }
    sw_free(waiting);
    hand_over(self, socket, protocol);
}

/* False if connections may be left waiting, for which no further event will come. */
static bool accept_all(sw_port *self)
{
    while (!sw_occupancy_is_full(&self->occupancy)) {
        int socket = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (socket < 0)
            return errno == EAGAIN;
        welcome(self, socket);
    }
    return false;
}

static void close_silent(sw_port *self)
{
    int64_t timeout_ns = self->shared.server->options.limits.idle_timeout_ns;
    bool is_crowded = sw_occupancy_is_crowded(&self->occupancy);
    if (is_crowded)
        timeout_ns = SW_MIN(timeout_ns, SW_CROWDED_IDLE_TIMEOUT);
    for (newcomer *each = TAILQ_FIRST(&self->newcomers), *next; each; each = next) {
        if (sw_clock_monotonic() - each->accepted_ns < timeout_ns)
            return;
        next = TAILQ_NEXT(each, link);
        self->occupancy.timed_out += is_crowded;
        see_off(self, each, SW_SNIFFED_TOO_LITTLE);
    }
}

static void *listen_for_connections(void *context)
{
    sw_port *self = context;
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    bool has_backlog = false;
    for (bool goes_on = true; goes_on;) {
        struct epoll_event events[EVENTS_MAX];
        int patience_ms = TAILQ_EMPTY(&self->newcomers) ? -1 : SWEEP_INTERVAL_MS;
        int count = epoll_wait(self->poller, events, EVENTS_MAX, has_backlog ? FULL_PAUSE_MS : patience_ms);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr == &self->listener) {
                has_backlog = true;
            } else if (events[i].data.ptr == &self->stop_signal) {
                goes_on = false;
            } else {
                newcomer *waiting = events[i].data.ptr;
                sw_sniffed protocol = peek(self, waiting->socket);
                if (protocol != SW_SNIFFED_TOO_LITTLE || events[i].events != EPOLLIN)
                    see_off(self, waiting, protocol);
            }
        }
        has_backlog = has_backlog && !accept_all(self);
        /* Only once every event is seen to, so that one that has spoken is not taken for silent. */
        if (count >= 0 && count < EVENTS_MAX)
            close_silent(self);
    }
    for (newcomer *each = TAILQ_FIRST(&self->newcomers), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        see_off(self, each, peek(self, each->socket));
    }
    return NULL;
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

static bool watch(sw_port *self, int *file)
{
    struct epoll_event wanted = {.events = EPOLLIN | EPOLLET, .data.ptr = file};
    return epoll_ctl(self->poller, EPOLL_CTL_ADD, *file, &wanted) == 0;
}

sw_status sw_port_start(sw_server *server, const sw_port_options *options, sw_port **port, sw_error *error)
{
    sw_port *self = *port = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    self->listener = options->socket;
    self->occupancy.bytes_each = options->certificate ? TLS_CONNECTION_BYTES : CONNECTION_BYTES;
    self->occupancy.count_max = count_connections_allowed(self->occupancy.bytes_each);
    self->poller = epoll_create1(EPOLL_CLOEXEC);
    self->stop_signal = eventfd(0, EFD_CLOEXEC);
    TAILQ_INIT(&self->newcomers);
    self->shared = (sw_transport_options){server, &self->occupancy, options->certificate,
                                          .thread_count = SW_MIN(SW_MAX(sw_core_count() / 4, 2), 8)};
    SW_TRY(sw_http1_start(&self->shared, &self->http1, error));
    SW_TRY(sw_http2_start(&self->shared, &self->http2, error));
    self->is_listening = watch(self, &self->listener) && watch(self, &self->stop_signal) &&
                         pthread_create(&self->thread, NULL, listen_for_connections, self) == 0;
    return self->is_listening ? SW_OK : SW_FAIL(error, SW_ERR_IO, "cannot start to accept connections");
}

const sw_occupancy *sw_port_occupancy(const sw_port *port)
{
    return &port->occupancy;
}

void sw_port_sweep(sw_port *port)
{
    sw_http1_sweep(port->http1);
}

void sw_port_stop_listening(sw_port *port)
{
    if (!port || !port->is_listening)
        return;
    port->is_listening = false;
    eventfd_write(port->stop_signal, 1);
    pthread_join(port->thread, NULL);
    shutdown(port->listener, SHUT_RDWR);
}

void sw_port_stop(sw_port *port)
{
    if (!port)
        return;
    sw_port_stop_listening(port);
    sw_http1_stop(port->http1);
    sw_http2_stop(port->http2);
    close(port->listener);
    close(port->poller);
    close(port->stop_signal);
    sw_free(port);
}
