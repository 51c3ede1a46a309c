/* How long each snapshot of a level holds within a query's range.
 *
 * A series here is a set of labels with a profile name. Its uploads with equal starts are one snapshot. */
#pragma once

#include "model/holds.h"
#include "query/scan/intervals.h"
#include "query/scan/types.h"

/* A zeroed one is empty. Once collected it does not change, and the cursors of a plan may share it. */
typedef struct {
    sw_key_set series;
    /* These three are in order, and owned by series. Most snapshots lie inside a chunk's run, have their own hold
     * (store/segment.h), and take no memory: `inner` bounds their starts. `holds` has one for each other snapshot that
     * holds within the range, not clipped. */
    sw_intervals inner;
    sw_intervals holds;
    sw_intervals covered; /* the union of all of a series' holds, within the range */
    sw_range range;
    sw_range starts;    /* of the snapshots that may hold within the range */
    int64_t longest_ns; /* of the holds */
    int64_t covered_ns; /* how much of the range at least one of them holds for */
} sw_levels;

/* Finds the holds of the snapshots that have the type as a level. It reads directories and heads, and rarely more.
 * The scan must cover its whole plan, since a hold depends on snapshots in other segments. */
sw_status sw_levels_collect(sw_levels *levels, sw_scan *scan, const sw_type_search *search, sw_error *error);

/* The packed labels of a series. */
sw_slice sw_levels_labels(const sw_levels *levels, size_t series);

/* The part of the range for which the visit's upload holds, which may be empty. `key` is scratch space. */
sw_status sw_levels_hold(const sw_levels *levels, const sw_visit *visit, sw_buffer *key, sw_range *hold,
                         sw_error *error);

/* Lists the snapshots of a segment's level runs that start in the range and hold in it for other than their own hold:
 * their starts, merged, and owned by their layouts. `key` is scratch space. */
sw_status sw_levels_list_changed(const sw_levels *levels, const sw_directory *directory, sw_buffer *key,
                                 sw_intervals *changed, sw_error *error);

void sw_levels_free(sw_levels *levels);
