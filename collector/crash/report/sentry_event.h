/* Reads a Sentry error event as a crash. */
#pragma once

#include "crash/report/report.h"
#include "model/recording.h"

/* Sets the recording's time and labels, and gives the event's tags and the like as a list of `annotations`. */
sw_status sw_sentry_event_describe(sw_slice event, sw_recording *recording, sw_id *annotations, sw_error *error);

/* Adds one crash, without a time or annotations, and its threads and modules. An exception's causes are threads on
 * lanes, the nearest first. The crash has no name if the event has neither an exception nor a message. */
sw_status sw_sentry_event_add_crash(sw_slice event, sw_recording *recording, sw_error *error);

/* Gives the report the id that its event states, if it has an event and no id yet. An event that cannot be read fails,
 * unless the report has a minidump, beside which it becomes an attachment. */
sw_status sw_sentry_event_check(sw_crash_report *report, sw_error *error);
