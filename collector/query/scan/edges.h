/* Samples without times, in uploads that the ends of a range cut through. */
#pragma once

#include "query/scan/intervals.h"

/* The time over which an upload's untimed amounts built up. It is empty if the upload does not say. */
static inline sw_range sw_upload_buildup(const sw_upload *upload)
{
    if (upload->accrued_ns)
        return (sw_range){upload->start_ns - upload->accrued_ns, upload->start_ns};
    return (sw_range){upload->start_ns, upload->start_ns + upload->duration_ns};
}

/* The weight of an upload that counts whole, in a selection with `spread`. */
#define SW_SPREAD_WHOLE 10000

/* The part of the upload's untimed amounts that built up in the range, from 0 to SW_SPREAD_WHOLE. */
int64_t sw_upload_spread_weight(const sw_upload *upload, sw_range range);

/* The selection's range, widened until each upload of untimed samples that it cuts through counts in it. One that is
 * longer than both the range and two minutes would swamp it, and widens nothing. */
sw_status sw_scan_widen_to_uploads(sw_scan *scan, sw_range *widened, sw_error *error);
