/* Reports that were acknowledged and are not crashes in the store, which the answers about crashes must own up to. */
#pragma once

#include "query/scan/scan.h"

/* A zeroed one is empty. */
typedef struct {
    sw_blob_list pending; /* in order of name */
    sw_blob_list failed;
    int64_t reports_until_ns; /* as in source.h */
} sw_crash_backlog;

/* Leaves a mark among the reports, which goes when they do, that the one of this name will never be counted. */
sw_status sw_crash_backlog_mark(sw_source *source, sw_slice tenant, const char *report, sw_slice service,
                                sw_error *error);

/* The same for a report in the inbox. */
sw_status sw_crash_backlog_add_failure(sw_source *source, sw_blob_key report, sw_error *error);

/* Call it before the scan is opened: a report leaves the inbox only once its crash is stored, so it is then in one of
 * the two. Free the backlog whatever the result. */
sw_status sw_crash_backlog_list(sw_crash_backlog *backlog, sw_source *source, sw_slice tenant, sw_error *error);

/* Counts in the scan's coverage the reports that may belong to its selection. */
sw_status sw_crash_backlog_cover(sw_crash_backlog *backlog, sw_scan *scan, sw_error *error);

void sw_crash_backlog_free(sw_crash_backlog *backlog);
