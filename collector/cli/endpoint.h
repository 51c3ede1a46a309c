/* How clients reach `serve`: its socket, its certificate and its tokens. All are checked before the store is opened,
 * so that a mistake in one changes nothing. */
#pragma once

#include "api/collector.h"
#include "cli/serve_options.h"
#include "http/listener.h"

typedef struct {
    const sw_serve_settings *settings;
    sw_listener listener;
    sw_tokens *tokens;           /* or NULL */
    sw_proxy *proxy;             /* or NULL */
    sw_certificate *certificate; /* or NULL */
} sw_endpoint;

/* It must be closed whatever the result. */
sw_status sw_endpoint_open(sw_endpoint *endpoint, const sw_serve_settings *settings, sw_error *error);
void sw_endpoint_close(sw_endpoint *endpoint);

/* Fills in a collector's socket, which becomes the collector's to close, its access rules and its TLS. */
void sw_endpoint_hand_over(sw_endpoint *endpoint, sw_collector_options *options);

/* Each reads the files of an option that was given. On failure the earlier ones stay in force. */
sw_status sw_endpoint_load_tokens(sw_endpoint *endpoint, sw_error *error);
sw_status sw_endpoint_load_certificate(sw_endpoint *endpoint, sw_error *error);
