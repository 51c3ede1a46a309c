/* The way of a crash report. Some reporters never retry, so little may stand between the request and its 200:
 *
 *   a report worker   checks it, and makes it durable in the inbox under the id that its recording will have
 *   the inbox's thread   turns it into that recording, stores it, and moves the file to the reports
 *
 * A report that is still in the inbox at a start is processed then, unless its recording turns out to be stored. So it
 * counts once wherever the collector was killed. */
#pragma once

#include "api/subsystem.h"
#include "crash/report/report.h"
#include "crash/reprocessing.h"
#include "http/route.h"

extern const sw_subsystem sw_reporter_subsystem;

typedef struct {
    sw_identity id;
    bool duplicate;
} sw_report_receipt;

/* The report has its service. SW_OK means durable. SW_ERR_CONFLICT if another has its event id or key. */
sw_status sw_crash_inbox_accept(const sw_request *request, sw_crash_report *report, sw_report_receipt *receipt,
                                sw_error *error);

/* The collector's. */
sw_crash_walks *sw_request_crash_walks(const sw_request *request);
