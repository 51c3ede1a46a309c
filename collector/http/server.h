/* The HTTP server. A few threads move bytes; uploads and queries each have workers of their own, so that a heavy query
 * never holds up an upload. */
#pragma once

#include "api/collector.h"

typedef struct sw_server sw_server;

typedef struct {
    int socket;    /* listening; the server closes it */
    sw_sink *sink; /* all that these point at outlives the server */
    sw_source *source;
    sw_store *store;         /* NULL in a cluster */
    sw_forwarder *forwarder; /* or NULL */
    sw_cluster *cluster;     /* or NULL */
    sw_server_limits limits;
    sw_access_rules access;
    sw_scrape_settings scraping;
    const char *tls_certificate; /* PEM, with its chain; both are NULL for plain HTTP */
    const char *tls_key;
} sw_server_options;

sw_status sw_server_start(const sw_server_options *options, sw_server **server, sw_error *error);

/* Enforces deadlines and keeps streams alive. The server's owner calls it about once a second. */
void sw_server_tick(sw_server *server);

/* Refuses new requests, gives open ones some seconds to finish, cancels the rest, and frees the server. */
void sw_server_stop(sw_server *server);
