/* How long each snapshot of a level holds, by the rule in docs/counting.md.
 *
 * A series here is a set of labels with a profile name. Its uploads with equal starts are one snapshot. */
#pragma once

#include "base/clock.h"
#include "query/scan/intervals.h"
#include "query/scan/types.h"

#define SW_HOLD_MAX_NS (5 * SW_MINUTE)
#define SW_HOLD_ALONE_NS (15 * SW_SECOND) /* for a series' only snapshot */

/* A zeroed one is empty. */
typedef struct {
    sw_key_set series;
    sw_buffer key;
    /* In order: one for each snapshot that holds within the range, owned by its series and not clipped. */
    sw_intervals holds;
    sw_range range;
    sw_range starts;    /* of the snapshots that may hold within the range */
    int64_t covered_ns; /* how much of the range at least one of them holds for */
} sw_levels;

/* Finds the holds of the snapshots that have the type as a level. It reads headers, and rarely anything else. */
sw_status sw_levels_collect(sw_levels *levels, sw_scan *scan, const sw_type_search *search, sw_error *error);

/* Sets up a pass to visit those snapshots, among others. */
void sw_levels_direct(const sw_levels *levels, sw_pass *pass);

/* In such a pass: the part of the range for which the upload holds, which may be empty. Sets `visit->counts`. */
sw_status sw_levels_hold(sw_levels *levels, sw_visit *visit, sw_range *hold, sw_error *error);

void sw_levels_free(sw_levels *levels);
