/* What a judge reports. Judges decide what is so; whoever takes their reports keeps, mutes and announces them. */
#pragma once

#include "base/hash.h"
#include "base/key_set.h"
#include "base/status.h"

typedef enum {
    SW_KIND_REGRESSION,
    SW_KIND_LEAK,
    SW_KIND_STUTTER,
    SW_KIND_NEW_CRASH,
    SW_KIND_CRASH_RETURNED,
    SW_KIND_CRASH_SPIKE,
    SW_FINDING_KINDS,
} sw_finding_kind;

/* Across the fleet. What does not apply is 0. */
typedef struct {
    double cores;            /* of CPU time, or threads that wait */
    double bytes;            /* that a leak holds by now */
    double bytes_per_second; /* more that is allocated, or a leak's rate */
    double count;            /* crashes, slow render frames, or leaked goroutines */
} sw_finding_cost;

/* All that is now known of one finding. Times are the recordings' own, and the text is borrowed UTF-8. */
typedef struct {
    sw_identity cause; /* unique in the tenant, and the same in every report of the finding: it serves as its id */
    sw_finding_kind kind;
    sw_slice service;
    sw_slice labels;   /* packed (model/labels.h): service_name, and the others that the evidence was chosen by */
    sw_slice function; /* or empty */
    sw_slice title;
    sw_slice link; /* the dashboard's address, from its first "/" */
    sw_finding_cost cost;
    int64_t since_ns;
    int64_t seen_ns; /* the end of the newest data that showed it, which tells whether it is news or history */
    int64_t over_ns; /* 0 while it lasts */
} sw_finding_report;

/* Takes reports of one tenant, in order, and has made them durable when it returns SW_OK.
 *
 * A finding is reported when it is found, now and then while it lasts, and once more with `over_ns`. In history its
 * first report may be its last, and newer data may open it again. After a failure or a restart a report may come
 * again, and must then change nothing. */
typedef sw_status sw_finding_reporter(void *context, sw_slice tenant, const sw_finding_report *reports, size_t count,
                                      sw_error *error);

/* Adds the ids of the tenant's findings that went with their recordings, so that judges forget them too. */
typedef sw_status sw_erased_lister(void *context, sw_slice tenant, sw_key_set *ids, sw_error *error);
