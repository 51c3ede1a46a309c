/* The certificate that new TLS connections are given. It can be replaced at any time: each connection holds the
 * credentials that it began with until it closes. Any thread may call these. */
#pragma once

#include <gnutls/gnutls.h>

#include "base/slice.h"
#include "base/status.h"

typedef struct sw_certificate sw_certificate;
typedef struct sw_tls_credentials sw_tls_credentials;

/* It must be loaded before it is used. NULL when memory runs out. */
sw_certificate *sw_certificate_create(void);
void sw_certificate_destroy(sw_certificate *certificate);

/* Both are PEM. On failure the earlier pair stays. One that has expired does not replace one that has not. */
sw_status sw_certificate_load(sw_certificate *certificate, sw_slice chain, sw_slice key, sw_error *error);

/* Before the session's handshake. Release the result once the session is no longer used. NULL on failure. */
sw_tls_credentials *sw_certificate_give_to(sw_certificate *certificate, gnutls_session_t session);

/* They may be NULL. */
void sw_tls_credentials_release(sw_tls_credentials *credentials);
