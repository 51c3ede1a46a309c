/* Deadlines for open connections. libmicrohttpd's own timeout measures only idleness, so a client that sends a byte
 * now and then could otherwise hold a connection, and the memory of its body, for ever. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct sw_connections sw_connections;

/* What the library allocates for each connection, which is counted against --max-memory. TLS takes the rest. */
#define SW_CONNECTION_BYTES ((size_t)34 << 10)
#define SW_TLS_CONNECTION_BYTES ((size_t)64 << 10)

typedef struct {
    int64_t head_timeout_ns; /* to send each request's line and headers */
    size_t count_max;        /* what the library lets in */
    size_t bytes_each;
} sw_connection_limits;

/* NULL when memory runs out. */
sw_connections *sw_connections_create(sw_connection_limits limits);
/* After the daemon has stopped. */
void sw_connections_destroy(sw_connections *connections);

/* For MHD_OPTION_NOTIFY_CONNECTION, with the connections as its argument. */
void sw_connections_notify(void *context, struct MHD_Connection *connection, void **socket_context,
                           enum MHD_ConnectionNotificationCode code);

/* On sw_clock_monotonic; 0 for none. */
void sw_connection_set_deadline(struct MHD_Connection *connection, int64_t deadline_ns);
void sw_connection_await_request(struct MHD_Connection *connection);

/* Near the limit, a connection is not kept open for a next request, so that newcomers get in. */
bool sw_connections_are_crowded(const sw_connections *connections);

/* Shuts down the sockets that are past their deadlines, or idle in a crowd, and returns how many. */
size_t sw_connections_sweep(sw_connections *connections);

size_t sw_connections_count(sw_connections *connections);
