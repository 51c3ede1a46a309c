#include "http/connections.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"

typedef struct watched {
    LIST_ENTRY(watched) link;
    sw_connections *owner;
    int socket; /* the library closes it only after this has left the list */
    _Atomic int64_t deadline_ns;
} watched;

struct sw_connections {
    pthread_mutex_t lock;
    LIST_HEAD(, watched) all;
    size_t count;
    int64_t head_timeout_ns;
};

sw_connections *sw_connections_create(int64_t head_timeout_ns)
{
    sw_connections *connections = sw_alloc(1, sizeof *connections);
    if (connections) {
        pthread_mutex_init(&connections->lock, NULL);
        connections->head_timeout_ns = head_timeout_ns;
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
    sw_memory_use_reserve(true);
    sw_memory_allow_overdraft(true);
    watched *entry = sw_alloc(1, sizeof *entry);
    if (!entry) {
        shutdown(socket, SHUT_RDWR);
        return NULL;
    }
    entry->owner = connections;
    entry->socket = socket;
    entry->deadline_ns = sw_clock_monotonic() + connections->head_timeout_ns;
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
    if (entry)
        atomic_store_explicit(&entry->deadline_ns, deadline_ns, memory_order_relaxed);
}

void sw_connection_await_request(struct MHD_Connection *connection)
{
    const watched *entry = entry_of(connection);
    if (entry)
        sw_connection_set_deadline(connection, sw_clock_monotonic() + entry->owner->head_timeout_ns);
}

size_t sw_connections_sweep(sw_connections *connections)
{
    int64_t now_ns = sw_clock_monotonic();
    size_t closed = 0;
    pthread_mutex_lock(&connections->lock);
    for (watched *entry = LIST_FIRST(&connections->all); entry; entry = LIST_NEXT(entry, link)) {
        int64_t deadline_ns = entry->deadline_ns;
        if (deadline_ns && deadline_ns < now_ns &&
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
    pthread_mutex_lock(&connections->lock);
    size_t count = connections->count;
    pthread_mutex_unlock(&connections->lock);
    return count;
}
