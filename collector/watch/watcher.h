/* The periodic pass: has each service judged, saves how far that got, and reports what changed.
 *
 * A tenant's progress and cases are one document (schema/watch.proto). It is saved before its cases are reported, so a
 * crash can repeat a report and never lose or rename one. In a cluster the document also holds a lease, and only its
 * holder judges the tenant. */
#pragma once

#include "symbols/symbol_store.h"
#include "watch/finding.h"

typedef struct sw_watcher sw_watcher;

/* All that these point at outlives the watcher. */
typedef struct {
    sw_source *source;
    sw_symbol_store *symbols; /* or NULL */
    struct sw_triage *triage; /* NULL leaves crashes out */
    struct sw_crash_walks *walks;
    int64_t interval_ns;
    bool is_shared; /* other processes watch the same data */
    sw_finding_reporter *report;
    sw_erased_lister *list_erased; /* or NULL */
    void *report_context;          /* of both */
} sw_watcher_options;

/* NULL when memory runs out. */
sw_watcher *sw_watcher_create(const sw_watcher_options *options);
sw_status sw_watcher_start(sw_watcher *watcher, sw_error *error);
/* Accepts NULL. */
void sw_watcher_destroy(sw_watcher *watcher);

/* One pass, on the calling thread. */
sw_status sw_watcher_pass(sw_watcher *self, sw_error *error);

typedef struct {
    uint64_t passes;
    uint64_t failures; /* of a service or a tenant, whose work then stays due */
    uint64_t cpu_ns;
    int64_t last_pass_ns; /* when it ended; before the first, when the watcher was made */
} sw_watcher_stats;

/* Any thread may call it. */
sw_watcher_stats sw_watcher_get_stats(const sw_watcher *watcher);
