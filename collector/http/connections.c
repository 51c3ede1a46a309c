#include "http/connections.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/slice.h"

#define CROWDED_HEAD_TIMEOUT (2 * SW_SECOND)

typedef struct watched {
    LIST_ENTRY(watched) link;
    sw_connections *owner;
    int socket; /* the library closes it only after this has left the list */
    _Atomic int64_t deadline_ns;
    atomic_bool awaits_request;
} watched;

struct sw_connections {
    pthread_mutex_t lock;
    LIST_HEAD(, watched) all;
    atomic_size_t count;
    sw_connection_limits limits;
};

sw_connections *sw_connections_create(sw_connection_limits limits)
{
    sw_connections *connections = sw_alloc(1, sizeof *connections);
    if (connections) {
        pthread_mutex_init(&connections->lock, NULL);
        connections->limits = limits;
    }
    return connections;
}

void sw_connections_destroy(sw_connections *connections)
{
    if (connections)
        pthread_mutex_destroy(&connections->lock);
    sw_free(connections);
}

static watched *watch(sw_connections *connections, int socket)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    watched *entry = sw_alloc(1, sizeof *entry);
    if (!entry) {
        shutdown(socket, SHUT_RDWR);
        return NULL;
    }
    entry->owner = connections;
    entry->socket = socket;
    entry->deadline_ns = sw_clock_monotonic() + connections->limits.head_timeout_ns;
    entry->awaits_request = true;
    sw_memory_count_foreign((ptrdiff_t)connections->limits.bytes_each);
    pthread_mutex_lock(&connections->lock);
    LIST_INSERT_HEAD(&connections->all, entry, link);
    connections->count++;
    pthread_mutex_unlock(&connections->lock);
    return entry;
}

void sw_connections_notify(void *context, struct MHD_Connection *connection, void **socket_context,
                           enum MHD_ConnectionNotificationCode code)
{
    sw_connections *connections = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *socket_context = watch(connections, socket);
    } else if (*socket_context) {
        watched *entry = *socket_context;
        pthread_mutex_lock(&connections->lock);
        LIST_REMOVE(entry, link);
        connections->count--;
        pthread_mutex_unlock(&connections->lock);
        sw_memory_count_foreign(-(ptrdiff_t)connections->limits.bytes_each);
        sw_free(entry);
        *socket_context = NULL;
    }
}

static watched *entry_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void sw_connection_set_deadline(struct MHD_Connection *connection, int64_t deadline_ns)
{
    watched *entry = entry_of(connection);
    if (!entry)
        return;
    atomic_store_explicit(&entry->awaits_request, false, memory_order_relaxed);
    atomic_store_explicit(&entry->deadline_ns, deadline_ns, memory_order_release);
}

void sw_connection_await_request(struct MHD_Connection *connection)
{
    watched *entry = entry_of(connection);
    if (!entry)
        return;
    sw_connection_set_deadline(connection, sw_clock_monotonic() + entry->owner->limits.head_timeout_ns);
    atomic_store_explicit(&entry->awaits_request, true, memory_order_release);
}

bool sw_connections_are_crowded(const sw_connections *connections)
{
    return connections->count > connections->limits.count_max - connections->limits.count_max / 16;
}

size_t sw_connections_sweep(sw_connections *connections)
{
    int64_t now_ns = sw_clock_monotonic();
    size_t closed = 0;
    int64_t sooner_ns = sw_connections_are_crowded(connections)
                            ? SW_MAX(connections->limits.head_timeout_ns - CROWDED_HEAD_TIMEOUT, 0)
                            : 0;
    pthread_mutex_lock(&connections->lock);
    for (watched *entry = LIST_FIRST(&connections->all); entry; entry = LIST_NEXT(entry, link)) {
        int64_t deadline_ns = entry->deadline_ns;
        if (deadline_ns && deadline_ns - (entry->awaits_request ? sooner_ns : 0) < now_ns &&
            atomic_compare_exchange_strong(&entry->deadline_ns, &deadline_ns, 0)) {
            shutdown(entry->socket, SHUT_RDWR);
            closed++;
        }
    }
    pthread_mutex_unlock(&connections->lock);
    return closed;
}

size_t sw_connections_count(sw_connections *connections)
{
    return connections->count;
}
