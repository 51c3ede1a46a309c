/* Materialized views: sums of crashes that stay in memory, so that a question which comes again reads only the uploads
 * since. A view is made afresh once any of its service's uploads is deleted or removed, or symbols that it depends on
 * change. Losing one costs only time. Any thread may call these. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "crash/grouping/sums.h"
#include "query/scan/increments.h"

typedef struct sw_crash_views sw_crash_views;

typedef struct sw_crash_view {
    /* These are read with the view locked. */
    sw_crash_sums sums;
    sw_coverage coverage; /* of the uploads that it has taken in */

    pthread_mutex_t lock;
    sw_watermark watermark;
    uint64_t symbols_version;
    sw_symbol_dependencies dependencies; /* only in a shared view */
    bool is_spoilt;                      /* it lacks something that a later try might get */
    char tenant[SW_BLOB_NAME_SIZE];

    /* Under the lock of all views. */
    sw_crash_views *owner;
    sw_identity service; /* with the tenant */
    sw_identity question;
    sw_identity lineage;
    size_t users;
    size_t bytes;
    int64_t used_ns;
    bool is_listed;
    LIST_ENTRY(sw_crash_view) by_service;
    TAILQ_ENTRY(sw_crash_view) by_use;
} sw_crash_view;

/* One snapshot of a service, and the plan to read it by. */
typedef struct {
    sw_scan_plan plan; /* it must not move, and borrows all else */
    const sw_snapshot *snapshot;
    sw_extent extent;
    uint64_t symbols_version;
} sw_crash_source;

/* Free the source whatever the result. */
sw_status sw_crash_source_open(sw_crash_source *source, const sw_scan_plan *plan, size_t partition, sw_error *error);
void sw_crash_source_free(sw_crash_source *source);

/* NULL when memory runs out. */
sw_crash_views *sw_crash_views_create(sw_crash_walks *walks, size_t bytes_max);
void sw_crash_views_destroy(sw_crash_views *views);

/* Drops the views that have not been used for that long. */
void sw_crash_views_trim(sw_crash_views *views, int64_t idle_ns);

/* Gives a locked view that has at least the source's uploads; one that is shared may have later ones too. Without
 * `shared` it is the caller's alone. */
sw_status sw_crash_view_open(sw_crash_views *views, const sw_crash_source *source, const sw_crash_sums_spec *spec,
                             bool shared, sw_crash_view **opened, sw_error *error);

/* The text of its variants lives on until it is released. */
void sw_crash_view_unlock(sw_crash_view *view);
void sw_crash_view_release(sw_crash_view *view);
/* It then takes one more release. */
void sw_crash_view_retain(sw_crash_view *view);
