/* Stores what a Sentry envelope holds: its report in the inbox, and its sessions and profiles through ingest.
 *
 * A report is admitted under any load and may use the reserve. The profiles that come with it may not, so they are shed
 * here. */
#pragma once

#include "crash/inbox.h"
#include "crash/report/sentry_envelope.h"

typedef struct {
    sw_crash_inbox *inbox;
    sw_ingest *ingest;
    sw_slice tenant;
    size_t reports_waiting; /* for a thread */
    sw_slice client;        /* the request's User-Agent */
} sw_envelope_intake;

/* The way into the inbox for every report: its minidump is decompressed, and it is scrubbed.
 * Otherwise as sw_crash_inbox_accept. */
sw_status sw_report_store(const sw_envelope_intake *intake, sw_crash_report *report, sw_report_receipt *receipt,
                          sw_error *error);

/* The envelope's report has its service, labels and arrival, which the other items share. An item that cannot be read
 * is counted, and costs no other. `*profiles_shed` says whether some were left out for overload, which is no failure.
 */
sw_status sw_envelope_store(const sw_envelope_intake *intake, sw_envelope *envelope, bool *profiles_shed,
                            sw_error *error);
