/* Where findings go, as the operator wrote it. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "forward/forwarder.h"
#include "query/scan/selector.h"

#define SW_NOTIFY_ROUTES_MAX 256

typedef enum {
    SW_RECEIVER_WEBHOOK,
    SW_RECEIVER_ALERTMANAGER,
    SW_RECEIVER_KAFKA,
} sw_receiver_kind;

typedef struct {
    const char *const *items;
    size_t count;
} sw_route_lines;

typedef struct {
    sw_route_lines webhooks; /* each is "URL [SETTING=VALUE]..." */
    sw_route_lines alertmanagers;
    const char *secret;                /* signs for the webhooks that have none of their own; or NULL */
    const sw_forwarder_options *kafka; /* or NULL. It must outlive the routes */
} sw_notify_settings;

/* What is not given is NULL or empty. */
typedef struct {
    sw_receiver_kind kind;
    char name[32]; /* "webhook-2": all that the log and the metrics say of it */
    uint64_t id;   /* stays for as long as its URL, tenant and selector do */
    const char *url;
    const char *tenant;
    sw_selector *selector;
    sw_slice key; /* for signatures */
    const char *token;
    const char *ca_file;
    const char *proxy;
    const sw_forwarder_options *kafka;
} sw_notify_route;

typedef struct {
    SW_VEC(sw_notify_route) list;
    sw_arena memory;
} sw_notify_routes;

/* Free them whatever the result. No error quotes a URL or a secret. */
sw_status sw_notify_routes_parse(const sw_notify_settings *settings, sw_notify_routes *routes, sw_error *error);
void sw_notify_routes_free(sw_notify_routes *routes);
