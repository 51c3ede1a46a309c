/* What the port starts each transport with. */
#pragma once

#include "http/occupancy.h"
#include "http/server.h"

#define SW_TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* All that these point at outlives the transport. */
typedef struct {
    sw_server *server;
    sw_occupancy *occupancy;     /* a transport counts down the connections that it is given, as it closes them */
    const char *tls_certificate; /* PEM, with its chain; both are NULL for plain HTTP */
    const char *tls_key;
    size_t thread_count;
} sw_transport_options;
