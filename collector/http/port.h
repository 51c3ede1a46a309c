/* The one port, for HTTP/1.1 and HTTP/2, plain or over TLS. A thread accepts connections up to the limit, looks at the
 * first bytes of each without taking them, and gives it to the transport that they call for. */
#pragma once

#include "http/certificate.h"
#include "http/occupancy.h"
#include "http/server.h"

typedef struct sw_port sw_port;

typedef struct {
    int socket;                  /* listening; the port closes it */
    sw_certificate *certificate; /* NULL for plain HTTP */
} sw_port_options;

/* `*port` is set before the first request, and must be stopped whatever the result. */
sw_status sw_port_start(sw_server *server, const sw_port_options *options, sw_port **port, sw_error *error);

const sw_occupancy *sw_port_occupancy(const sw_port *port);

/* Closes the connections that are past their deadlines. Call it about once a second. */
void sw_port_sweep(sw_port *port);

/* From now on a new connection is refused, as by a host that has no collector. It may be NULL. */
void sw_port_stop_listening(sw_port *port);

/* After sw_server_cancel, so that no channel is suspended. It may be NULL. */
void sw_port_stop(sw_port *port);
