/* Stores what a Sentry envelope holds: its report in the inbox, and its profiles through ingest.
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
} sw_envelope_intake;

/* The envelope's report has its service, labels and arrival, which the profiles share. If any part is invalid, nothing
 * is stored. `*profiles_shed` says whether some were left out for overload, which is no failure. */
sw_status sw_envelope_store(const sw_envelope_intake *intake, sw_envelope *envelope, bool *profiles_shed,
                            sw_error *error);
