/* One crash in full. docs/crashes.md describes the members of its reply. */
#pragma once

#include "crash/grouping/classifier.h"
#include "crash/id.h"
#include "crash/report/report.h"

/* Where a crash lies, and when. A zeroed one is empty. */
typedef struct {
    sw_crash_id id;
    sw_identity recording;
    sw_slice service; /* lives as long as the store */
    int64_t time_ns;
    int64_t until_ns;   /* before which it happened, given how finely its time was stated */
    bool has_walk;      /* its stack came from a minidump */
    sw_buffer labels;   /* packed */
    sw_buffer selector; /* for what the same instance recorded */
} sw_crash_site;

/* Takes its crash while a scan is at it; the row has all its columns. */
typedef sw_status sw_crash_visitor(void *context, sw_visit *visit, const sw_table *crashes, const sw_crash_site *site,
                                   sw_error *error);

/* Looks through the scan's selection, and calls `found` if it is not NULL. SW_ERR_NOT_FOUND if the crash is not there.
 * Free the site whatever the result. */
sw_status sw_crash_find(sw_scan *scan, sw_crash_id id, sw_crash_visitor *found, void *context, sw_crash_site *site,
                        sw_error *error);
void sw_crash_site_free(sw_crash_site *site);

/* Fills an empty report with all the files that the crash still has, which may be none. */
sw_status sw_crash_read_files(const sw_selection *selection, const sw_crash_site *site, sw_crash_report *report,
                              sw_error *error);

/* Finds the crash, and writes its members into the open object. */
sw_status sw_crash_write(sw_scan *scan, sw_crash_walks *walks, sw_crash_id id, sw_crash_site *site,
                         sw_json_writer *json, sw_error *error);
