/* Tells a querier until when its mirror has every crash report.
 *
 * A report is acknowledged in the inbox, and reaches the topic only when it is processed. So a mirror that has all the
 * messages of some time may lack a report that was acknowledged before, and that has left the inbox since. But what a
 * listing of the inbox no longer shows was in the topic when that listing ended. */
#pragma once

#include "cluster/bucket.h"
#include "store/mirror.h"

/* A zeroed one is new. The reports that came before `processed_until_ns` were in the topic at `listed_ns`. */
typedef struct {
    int64_t processed_until_ns;
    int64_t listed_ns;
} sw_inbox_watch;

/* Call it after each refresh of the mirror. It lists the inbox again once the mirror has passed the last listing. */
sw_status sw_inbox_watch_advance(sw_inbox_watch *watch, sw_bucket *bucket, sw_mirror *mirror, sw_error *error);
