/* For work that keeps a result over a service's uploads, and reads only those that have come since. */
#pragma once

#include "query/scan/scan.h"

/* The last upload's number from each shard that has any; a single process is one shard. A zeroed one is the start. */
typedef SW_VEC(int64_t) sw_watermark;

/* What a snapshot holds, from its segments' summaries alone. Free `end` whatever the result. */
typedef struct {
    sw_watermark end;
    /* Two snapshots with one lineage differ only in the uploads after the earlier's end: none was deleted or removed.
     */
    sw_identity lineage;
    sw_range span;       /* holds all that its uploads touch */
    sw_range crash_span; /* the same for its segments that have crashes. Both are empty if there are none */
} sw_extent;

sw_status sw_extent_measure(const sw_snapshot *snapshot, sw_extent *extent, sw_error *error);

typedef sw_status sw_increment_reader(void *context, sw_scan *cursor, sw_error *error);

/* Calls `read` with cursors over the uploads after the watermark, and moves that to the extent's end. `plan` has just
 * the snapshot that was measured. */
sw_status sw_increments_read(const sw_scan_plan *plan, const sw_extent *extent, sw_watermark *watermark,
                             sw_coverage *coverage, sw_increment_reader *read, void *context, sw_error *error);
