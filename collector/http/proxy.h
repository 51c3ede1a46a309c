/* Sign-in through a proxy that has checked who someone is, and says so in a header. Any thread may call these. */
#pragma once

#include "http/tokens.h"

typedef struct sw_proxy sw_proxy;

typedef struct {
    const char *user_header;
    const char *groups_header;    /* or NULL */
    const char *const *addresses; /* each is ADDRESS[/BITS] */
    size_t address_count;
    const char *const *grants; /* each is "WHO TENANT SCOPES", and the first that fits counts */
    size_t grant_count;
} sw_proxy_settings;

/* It trusts nobody at first. NULL when memory runs out. */
sw_proxy *sw_proxy_create(void);
void sw_proxy_destroy(sw_proxy *proxy);

/* Copies the settings. On failure the earlier ones stay. */
sw_status sw_proxy_configure(sw_proxy *proxy, const sw_proxy_settings *settings, sw_error *error);

/* Whom the proxy names in a request that came on `socket`; it lives as long as the request. It is empty if the peer is
 * not the proxy, or the header does not hold exactly one name. The grant has no scopes if none fits. */
sw_slice sw_proxy_identify(sw_proxy *proxy, int socket, const sw_request *request, sw_grant *grant);
