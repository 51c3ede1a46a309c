/* The last stretch of a selection that has a metric, for answers that read each upload and must not cost what a long
 * range holds. */
#pragma once

#include "watch/judge/metrics.h"

/* It must not move. */
typedef struct {
    sw_scan_plan plan; /* borrows the snapshots of the whole */
    sw_scan *scan;
    bool is_cut; /* older uploads of the selection were left out */
} sw_latest;

/* Opens a scan of at most `length_ns`, up to the end of the last upload with the metric. It adds to the coverage of the
 * whole. Close its scan whatever the result. */
sw_status sw_latest_open(sw_latest *latest, sw_scan *whole, sw_metric_id metric, int64_t length_ns, sw_error *error);
