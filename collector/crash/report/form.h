/* Reads the multipart form in which Breakpad, Crashpad and Electron upload a minidump. */
#pragma once

#include "crash/report/report.h"

/* With the version, so that no text begins like this. */
#define SW_MINIDUMP_MAGIC "MDMP\x93\xA7"

/* Adds the form's files and annotations to the report, which borrows them. A body that is a bare minidump will do too.
 * Sentry's fields give the report an event. */
sw_status sw_crash_form_read(sw_slice content_type, sw_slice body, sw_crash_report *report, sw_error *error);

/* The application's name, by the report's annotations; or empty. */
sw_slice sw_crash_form_product(const sw_crash_report *report);
