/* Finds one crash, and its attachments, by its id. */
#pragma once

#include "crash/report/report.h"
#include "query/scan/scan.h"

/* As text it is the upload's id, followed by "-N" for the Nth crash after the upload's first. */
typedef struct {
    sw_identity upload;
    uint64_t row;
} sw_crash_id;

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
} sw_crash_header;

/* Takes the crash while a scan is at it; its row has all its columns. */
typedef sw_status sw_crash_visitor(void *context, sw_visit *visit, const sw_table *crashes, sw_error *error);

/* Looks through the scan's selection, fills the header, and calls `found` if it is not NULL. SW_ERR_NOT_FOUND if the
 * crash is not there. Free the header whatever the result. */
sw_status sw_crash_find(sw_scan *scan, sw_crash_id id, sw_crash_visitor *found, void *context, sw_crash_header *header,
                        sw_error *error);
void sw_crash_header_free(sw_crash_header *header);

/* The same in a scan of its own, for a caller that needs no coverage. The header starts zeroed. */
sw_status sw_crash_look_up(const sw_selection *selection, sw_crash_id id, sw_crash_header *header, sw_error *error);

/* Finds the crash, and fills an empty report with its files. Free the report whatever the result. */
sw_status sw_crash_find_attachments(const sw_selection *selection, sw_crash_id id, sw_crash_report *report,
                                    sw_error *error);

/* The file of that `number`, from 1; with 0, the minidump or else the first. */
sw_status sw_crash_pick_attachment(const sw_crash_report *report, size_t number, const sw_report_file **file,
                                   sw_error *error);
