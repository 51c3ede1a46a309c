/* Tells receivers of findings that open and close. Each has a thread of its own, so none waits for another. */
#pragma once

#include "watch/findings/findings.h"
#include "watch/notify/routes.h"

typedef struct sw_notifier sw_notifier;

/* It has no routes at first. `public_url` has no last slash, and outlives it. NULL when memory runs out. */
sw_notifier *sw_notifier_create(sw_findings *findings, const char *public_url, bool is_in_cluster);
void sw_notifier_destroy(sw_notifier *notifier);

/* Replaces the routes, unless the settings are wrong. One that stays goes on where it was. For one thread at a time. */
sw_status sw_notifier_set_routes(sw_notifier *notifier, const sw_notify_settings *settings, sw_error *error);

typedef struct {
    char name[32];
    uint64_t waiting;
    uint64_t oldest_seconds; /* for which one of those has waited */
    /* These only rise. */
    uint64_t delivered;
    uint64_t failures;
    uint64_t refused;
} sw_receiver_stats;

/* False past the last. It never waits for a receiver. */
bool sw_notifier_get_stats(sw_notifier *notifier, size_t position, sw_receiver_stats *stats);
