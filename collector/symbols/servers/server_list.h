/* The symbol servers that the operator lists, each as "URL [tenant=NAME]... [redirect=URL]... [proxy=URL]". */
#pragma once

#include "base/buffer.h"
#include "base/key_set.h"
#include "base/status.h"

typedef enum {
    SW_SERVER_DEBUGINFOD,
    SW_SERVER_BREAKPAD,
    SW_SERVER_KINDS,
} sw_symbol_server_kind;

/* All that it points at outlives whatever is made from it. */
typedef struct {
    struct {
        const char *const *items;
        size_t count;
    } lines[SW_SERVER_KINDS];
    int64_t timeout_ns; /* for one file */
    size_t file_bytes_max;
} sw_symbol_server_settings;

/* The text ends in a NUL. */
typedef struct {
    sw_symbol_server_kind kind;
    sw_buffer url;   /* without a last slash. It may hold a password */
    sw_buffer shown; /* "SCHEME://HOST:PORT/PATH/", which holds none */
    sw_buffer proxy;
    sw_key_set tenants;   /* empty for all */
    sw_key_set redirects; /* in the form of `shown` */
} sw_symbol_server;

typedef SW_VEC(sw_symbol_server) sw_symbol_servers;

/* debuginfod's come first. The list must be freed whatever the result. No error quotes a URL. */
sw_status sw_symbol_servers_parse(const sw_symbol_server_settings *settings, sw_symbol_servers *servers,
                                  sw_error *error);
void sw_symbol_servers_free(sw_symbol_servers *servers);

bool sw_symbol_server_serves(const sw_symbol_server *server, sw_slice tenant);

/* Whether a URL lies under one of the tenant's servers, or under a `redirect` of the one that was asked. */
bool sw_symbol_servers_allow(const sw_symbol_servers *servers, const sw_symbol_server *asked, sw_slice tenant,
                             const char *url);
