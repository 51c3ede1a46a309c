/* Release health: how many of each release's sessions, and of its users, met no crash.
 *
 * Sessions come from Sentry's SDKs (crash/health/sessions.h), and count where they started. For Stackwell's own
 * libraries a session is an instance that uploaded in the range, and it crashed if it has an unhandled crash there. A
 * process may do both, so the two are never added up. */
#pragma once

#include "base/keyed_table.h"
#include "crash/health/sessions.h"
#include "query/scan/scan.h"

typedef struct {
    sw_slice service;
    sw_slice version; /* or empty */
    bool from_instances;
    sw_sum sessions[SW_SESSION_STATUSES];
    int64_t users;
    int64_t crashed_users;
    size_t rank; /* among its service's releases; the newest has the highest */
} sw_release_health;

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_release_health) releases; /* by service, and then newest first */
    sw_key_set keys;                    /* owns their names */
} sw_health;

/* Free the result whatever the status. */
sw_status sw_health_query(sw_scan *scan, sw_health *health, sw_error *error);
void sw_health_free(sw_health *health);
