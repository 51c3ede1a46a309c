/* Open connections, each of which is the channel of one request at a time, and their deadlines. libmicrohttpd's own
 * timeout measures only idleness, so a client that sends a byte now and then could otherwise hold a connection, and the
 * memory of its body, for ever. */
#pragma once

#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "http/certificate.h"
#include "http/occupancy.h"
#include "http/transport.h"

typedef struct sw_connection {
    sw_channel channel; /* first, so that a channel leads to its connection. Its socket outlasts the list's entry */
    struct MHD_Connection *handle;
    struct sw_connections *owner;
    LIST_ENTRY(sw_connection) link;
    sw_tls_credentials *credentials; /* or NULL */
    _Atomic int64_t deadline_ns;
    _Atomic int64_t next_look_ns; /* at whether the peer has left */
    atomic_bool awaits_request;
} sw_connection;

/* Those of one thread. */
typedef struct sw_connections {
    int64_t head_timeout_ns; /* to send each request's line and headers */
    sw_occupancy *occupancy;
    sw_certificate *certificate; /* or NULL */
    int bell;                    /* an eventfd that wakes the thread */

    pthread_mutex_t lock;
    LIST_HEAD(, sw_connection) all;
} sw_connections;

/* For MHD_OPTION_NOTIFY_CONNECTION, with the connections as its argument. */
void sw_connections_notify(void *context, struct MHD_Connection *handle, void **socket_context,
                           enum MHD_ConnectionNotificationCode code);

/* NULL if there was no memory for it. */
sw_connection *sw_connection_of(struct MHD_Connection *handle);

void sw_connection_begin_request(sw_connection *connection);
void sw_connection_await_request(sw_connection *connection);

/* Shuts down the sockets that are past their deadlines, or idle in a crowd. */
void sw_connections_sweep(sw_connections *connections);
