/* How clients reach `serve`: its socket, its certificate and its tokens. All are checked before the store is opened,
 * so that a mistake in one changes nothing. */
#pragma once

#include "cli/serve_options.h"
#include "http/listener.h"
#include "http/server.h"

typedef struct {
    const sw_serve_settings *settings;
    sw_listener listener;
    sw_tokens *tokens; /* or NULL */
    sw_buffer tls_certificate;
    sw_buffer tls_key;
} sw_entrance;

/* It must be closed whatever the result. */
sw_status sw_entrance_open(sw_entrance *entrance, const sw_serve_settings *settings, sw_error *error);
void sw_entrance_close(sw_entrance *entrance);

/* Fills in a server's socket, which becomes the server's to close, its access rules and its TLS. */
void sw_entrance_hand_over(sw_entrance *entrance, sw_server_options *options);

/* Reads the tokens again, and logs how that went. */
void sw_entrance_reload(sw_entrance *entrance);
