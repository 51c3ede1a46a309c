/* A source of targets, given as "kubernetes|FILE|URL [SETTING=VALUE]...", and the thread that follows it. A source that
 * fails keeps the targets that it had. */
#pragma once

#include "scrape/discovery/found.h"
#include "scrape/discovery/request.h"

typedef enum {
    SW_DISCOVERY_KUBERNETES,
    SW_DISCOVERY_FILE,
    SW_DISCOVERY_HTTP
} sw_discovery_kind;

extern const char *const sw_discovery_kind_names[3];

typedef struct {
    size_t number; /* its place in the list, from 1 */
    sw_discovery_kind kind;
    const char *location; /* the API server's URL, a file's pattern, or a URL, which may hold credentials */
    const char *namespace;
    const char *selector;
    int64_t refresh_ns;
    sw_target_draft template; /* what the line says of all its targets */
    const char *tenant;
    bool has_tenants;
    sw_identity identity; /* of the settings that decide which series it gives */
    sw_arena arena;

    sw_found found;
    sw_requester requester;
    sw_buffer version; /* Kubernetes: the resourceVersion that `found` stands at; empty if a listing is due */
    pthread_t thread;
    bool has_thread;
} sw_discovery_source;

/* Reads the settings' source at `position`. It must not move, and must be freed whatever the result. */
sw_status sw_discovery_source_parse(sw_discovery_source *source, const sw_scrape_settings *settings, size_t position,
                                    sw_error *error);

/* `*changed` is set whenever its targets change. */
sw_status sw_discovery_source_start(sw_discovery_source *source, atomic_bool *changed, sw_error *error);

/* Logs a change of health. `error` is NULL if all is well. */
void sw_discovery_source_report(sw_discovery_source *source, const sw_error *error);

/* Also stops it. */
void sw_discovery_source_free(sw_discovery_source *source);
