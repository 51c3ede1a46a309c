/* Deadlines for open connections. libmicrohttpd's own timeout measures only idleness, so a client that sends a byte
 * now and then could otherwise hold a connection, and the memory of its body, for ever. */
#pragma once

#include <microhttpd.h>
#include <stdint.h>

typedef struct sw_connections sw_connections;

/* A connection has `head_timeout_ns` to send each request's line and headers. NULL when memory runs out. */
sw_connections *sw_connections_create(int64_t head_timeout_ns);
/* After the daemon has stopped. */
void sw_connections_destroy(sw_connections *connections);

/* For MHD_OPTION_NOTIFY_CONNECTION, with the connections as its argument. */
void sw_connections_notify(void *context, struct MHD_Connection *connection, void **socket_context,
                           enum MHD_ConnectionNotificationCode code);

/* On sw_clock_monotonic; 0 for none. */
void sw_connection_set_deadline(struct MHD_Connection *connection, int64_t deadline_ns);
void sw_connection_await_request(struct MHD_Connection *connection);

/* Shuts down the sockets that are past their deadlines, and returns how many. */
size_t sw_connections_sweep(sw_connections *connections);

size_t sw_connections_count(sw_connections *connections);
