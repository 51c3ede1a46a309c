/* The way of a crash report. Some reporters never retry, so little may stand between the request and its 200:
 *
 *   a report worker   checks it, and makes it durable in the inbox under the id that its recording will have
 *   the inbox's thread   turns it into that recording, stores it, and moves it to the reports. Services take turns
 *
 * A report that is still in the inbox at a start is processed then, unless its recording turns out to be stored. So it
 * counts once wherever the collector was killed. */
#pragma once

#include "crash/processor.h"
#include "crash/report/report.h"

typedef struct sw_crash_inbox sw_crash_inbox;

typedef struct {
    sw_identity id;
    bool duplicate;
} sw_report_receipt;

/* It must be stopped whatever the result. Stopping takes NULL. */
sw_status sw_crash_inbox_start(sw_ingest *ingest, sw_source *source, sw_symbol_store *symbols, sw_crash_inbox **inbox,
                               sw_error *error);
void sw_crash_inbox_stop(sw_crash_inbox *self);

/* The report has its service, its arrival and any key. SW_OK means durable. SW_ERR_CONFLICT if another has its event id
 * or key. */
sw_status sw_crash_inbox_accept(sw_crash_inbox *self, sw_slice tenant, sw_crash_report *report,
                                sw_report_receipt *receipt, sw_error *error);

/* Notes, for the coverage of answers, that the report's event cannot be read. A retry's note adds nothing. */
sw_status sw_crash_inbox_note_unreadable(sw_crash_inbox *self, sw_slice tenant, const sw_crash_report *report,
                                         sw_error *error);

const sw_crash_inbox_counts *sw_crash_inbox_get_counts(const sw_crash_inbox *self);
