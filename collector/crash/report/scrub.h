/* Takes passwords, tokens, cookies and card numbers out of a report before any of it is stored (ingest/scrub/). A retry
 * gives the same bytes, and a file without secrets is not copied. */
#pragma once

#include "crash/report/report.h"

/* Its minidump must have been decompressed. There a secret is overwritten with asterisks, since nothing may move. */
sw_status sw_crash_report_scrub(sw_crash_report *report, sw_error *error);

/* Just its labels, which the other items of its envelope share. */
sw_status sw_crash_report_scrub_labels(sw_crash_report *report, sw_error *error);
