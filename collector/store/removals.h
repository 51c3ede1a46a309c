/* Which times of which services retention and the disk cap have removed, so that answers about those times can say so.
 * It outlives the services, in DATA/removed. Any thread may call these.
 *
 * It is bounded, and errs only by claiming too much. A service has a few spans of its recordings' own time, and the two
 * closest merge when there would be more: one sender with a wrong clock does not make a span of all the time between.
 * Past some thousands of services, those whose spans ended first are remembered only by their tenant. */
#pragma once

#include <pthread.h>

#include "base/files.h"

#define SW_REMOVED_SPANS_MAX 6
#define SW_REMOVED_SERVICES_MAX 4096

typedef struct {
    int64_t first_ns; /* both are included */
    int64_t last_ns;
} sw_removed_span;

/* In order, and apart. A zeroed one is empty. */
typedef struct {
    size_t count;
    sw_removed_span items[SW_REMOVED_SPANS_MAX + 1];
} sw_removed_spans;

void sw_removed_spans_add(sw_removed_spans *spans, sw_removed_span added);

typedef struct {
    sw_key_set names;
    SW_VEC(sw_removed_spans) spans; /* by name */
} sw_removed_table;

void sw_removed_table_free(sw_removed_table *table);

typedef struct {
    pthread_mutex_t lock;
    sw_removed_table table; /* names are TENANT/SERVICE */
    bool unsaved;
} sw_removals;

/* False when memory runs out. */
bool sw_removals_note(sw_removals *removals, sw_slice tenant, sw_slice service, const sw_removed_spans *spans);

/* Fills a zeroed table with the tenant's spans that reach into [from, until), by service. The empty name stands for any
 * service. False when memory runs out. */
bool sw_removals_find(sw_removals *removals, sw_slice tenant, int64_t from_ns, int64_t until_ns,
                      sw_removed_table *found);

/* Adds what the bytes of such a file hold. */
sw_status sw_removals_merge(sw_removals *removals, sw_slice file, sw_error *error);

/* A missing file holds nothing. */
sw_status sw_removals_load(sw_removals *removals, const sw_files *files, const char *directory, sw_error *error);

/* Does nothing unless something was noted since it last succeeded. One thread calls it at a time. */
sw_status sw_removals_save(sw_removals *removals, const sw_files *files, const char *directory, sw_error *error);
