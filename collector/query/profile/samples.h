/* The passes that every query over samples makes: they find the uploads that have the type, as an amount or as a level,
 * and tell for how long each level holds. */
#pragma once

#include "query/profile/levels.h"
#include "query/profile/sample_filter.h"

/* Start with `search.text` and, if there is one, `filter`. Everything else is zeroed. */
typedef struct {
    sw_type_search search;
    const sw_sample_filter *filter;
    bool level_rollups;      /* the pass takes rollups of levels too, and heeds `own_hold_ns` */
    bool filters_rollups;    /* the pass applies the filter to rollups, which it is otherwise not given */
    const sw_levels *levels; /* set by sw_sample_reader_prepare, or borrowed from a reader of the same plan and type */

    /* For the callbacks. */
    sw_type_kind kind;
    int type;      /* its position in the visit's layout */
    sw_range hold; /* of a level, within the range */
    /* Rollups weigh a level by its own hold. An upload that really holds for another time comes again, with this set to
     * what a rollup has already counted; otherwise it is 0. */
    int64_t own_hold_ns;
    bool paths_pay; /* for `begin_segment`: whether to match the segment's stacks by their call paths */

    sw_levels own_levels;
    sw_intervals changed;    /* see sw_levels_list_changed */
    uint64_t changed_serial; /* the segment that it was made for */
    sw_hold_finder finder;
    const sw_pass *inner;
    const sw_snapshot *last_partition;
    uint64_t segment_serial; /* with `layout`, what `type` was found for */
    const sw_layout *layout;
    SW_VEC(uint32_t) picked;
} sw_sample_reader;

/* Finds the levels. Call it first and once, with a scan of the whole plan, unless they are borrowed. */
sw_status sw_sample_reader_prepare(sw_sample_reader *reader, sw_scan *scan, sw_error *error);

/* Runs `pass`, which leaves `wants_layout` unset, over amounts and then over levels. Rollups are not used with a
 * filter. Unless the pass is uncounted, the search notes the type of each upload that counts. */
sw_status sw_sample_reader_run(sw_sample_reader *reader, sw_scan *scan, const sw_pass *pass, sw_error *error);

/* The upload's selected samples that pass the filter, with `columns` and their values. SW_TIME must be asked for. */
sw_status sw_sample_reader_select(sw_sample_reader *reader, sw_visit *visit, uint32_t columns, sw_rows *rows,
                                  sw_error *error);

/* Likewise for a part of a rollup, with the stacks. */
sw_status sw_sample_reader_select_rollup(sw_sample_reader *reader, sw_visit *visit, size_t rollup, size_t part,
                                         sw_rollup_half half, sw_rows *rows, sw_error *error);

static inline const int64_t *sw_sample_reader_values(const sw_sample_reader *reader, const sw_table *samples)
{
    return samples->columns[SW_SAMPLE_VALUES + reader->type];
}

void sw_sample_reader_free(sw_sample_reader *reader);
