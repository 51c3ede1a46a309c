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
    sw_intervals covered;       /* the union of all of a series' holds, within the range */
    SW_VEC(size_t) first_holds; /* by series, and one more: where its own begin in `holds` */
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

/* Where the last upload of one of a segment's series was found. The next usually follows it. */
typedef struct {
    const sw_layout *layout; /* NULL before the first */
    size_t series;
    sw_range inner;
    const sw_level_run *run;
    size_t next; /* position in the run */
} sw_hold_cursor;

/* For one scan and one sw_levels. A zeroed one is ready. */
typedef struct {
    uint64_t segment_serial;
    SW_VEC(sw_hold_cursor) cursors;
    sw_buffer key;
} sw_hold_finder;

/* The part of the range for which the visit's upload holds, which may be empty; and its own hold, if it is in a run. */
sw_status sw_levels_hold(const sw_levels *levels, const sw_visit *visit, sw_hold_finder *finder, sw_range *hold,
                         int64_t *own_hold_ns, sw_error *error);
void sw_hold_finder_free(sw_hold_finder *finder);

/* Lists the snapshots of a segment's level runs that start in the range and hold in it for other than their own hold:
 * their starts, merged, and owned by their layouts. `key` is scratch space. */
sw_status sw_levels_list_changed(const sw_levels *levels, const sw_directory *directory, sw_buffer *key,
                                 sw_intervals *changed, sw_error *error);

void sw_levels_free(sw_levels *levels);
