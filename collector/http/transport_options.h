/* What the port starts each transport with. */
#pragma once

#include "http/certificate.h"
#include "http/occupancy.h"
#include "http/server.h"

#define SW_TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* All that these point at outlives the transport. */
typedef struct {
    sw_server *server;
    sw_occupancy *occupancy;     /* a transport counts down the connections that it is given, as it closes them */
    sw_certificate *certificate; /* NULL for plain HTTP */
    size_t thread_count;
} sw_transport_options;
