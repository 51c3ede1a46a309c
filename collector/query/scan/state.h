/* A cursor's state. scan.c owns it, pass.c and pass_rollups.c find uploads with it, visit.c reads and filters their
 * records, and visit_names.c names their stacks. */
#pragma once

#include "query/scan/intervals.h"
#include "query/scan/record_keys.h"
#include "query/scan/team.h"
#include "symbols/named_cache.h"

typedef enum {
    SW_UNTESTED,
    SW_REFUSED,
    SW_ACCEPTED,
} sw_verdict;

typedef SW_VEC(uint8_t) sw_verdicts;

typedef struct {
    sw_record_key key;
    sw_verdicts by_attribute; /* for the segment */
    sw_verdicts by_track;     /* for the upload */
    int64_t last_span_id;
    uint8_t last_span_verdict;
} sw_matcher_state;

typedef struct {
    bool selected;
    uint64_t labelled;
} sw_series_state;

typedef struct {
    sw_table table; /* borrows all but its columns of stacks */
    SW_VEC(int64_t) cells;
} sw_named_rows;

typedef enum {
    SW_GROUP_SKIPPED,
    SW_GROUP_WHOLE, /* every record of its series is selected */
    SW_GROUP_BY_UPLOAD,
} sw_group_use;

typedef struct {
    size_t series; /* one of them */
    sw_group_use use;
} sw_group_state;

/* What a segment's rollups have left to do. */
typedef struct {
    const sw_ladder *ladder; /* NULL if they are not used, and then the rest means nothing */
    SW_VEC(sw_group_state) groups;
    SW_VEC(sw_range) wanted_blocks; /* bounds on the starts of the uploads that each may have to give */
    /* Starts of uploads, by group and layout. */
    sw_intervals left;
    sw_intervals again;
} sw_rollup_state;

struct sw_scan {
    const sw_scan_plan *plan;
    sw_scan_plan own_plan; /* if sw_scan_open made it */
    sw_seat seat;
    sw_coverage *coverage;
    sw_matcher_state matchers[SW_MATCHERS_MAX];
    sw_match_data *match_data;
    uint64_t segments_opened;
    size_t kept_header_bytes;
    size_t rollups_used;
    size_t entered;           /* counts the cheap visits, between checks */
    sw_resolver resolver;     /* its `symbols` are NULL if the tenant has none */
    uint64_t symbols_version; /* of the tenant's symbols, before the resolver loaded any */

    const sw_pass *pass;
    bool stopped;

    /* For the segment. Each list runs beside the directory's. */
    bool begun;
    SW_VEC(sw_series_state) series;
    SW_VEC(bool) wanted_layouts;
    sw_rollup_state rollups;
    sw_interval_hints again_hints; /* for its lists, which may be a host's */
    sw_interval_hints left_hints;
    const sw_symbols *all_symbols;
    bool naming_settled;
    sw_named_symbols named; /* borrowed from `kept_names`, if there is one */
    sw_kept_names *kept_names;
    sw_named_rows named_rows[SW_TABLES];

    /* For the upload. */
    uint32_t tables_read;
    uint32_t columns_read[SW_TABLES];
    const sw_table *tables[SW_TABLES];
    SW_VEC(uint32_t) picked[SW_TABLES];
};

/* Damage costs the answer only what is damaged. Other failures are passed on. */
sw_status sw_visit_tolerate(const sw_visit *visit, sw_status status, sw_error *error);

/* Whether any of the uploads that these bounds describe may be visited. */
bool sw_visit_may_hold(const sw_visit *visit, const sw_summary *bounds);

/* True if the selector passes every record of a selected series in this segment, whatever it holds. */
bool sw_visit_selects_series_whole(const sw_visit *visit, uint64_t labelled);

/* A note of missed profiles is no upload to the callbacks, and reaches only the coverage. */
bool sw_visit_cover_if_missed(const sw_visit *visit, size_t layout, const sw_losses *losses);

/* Before each callback: begins the segment if need be, and sets what the visit says of the series and the layout. */
sw_status sw_visit_enter(sw_visit *visit, size_t series, size_t layout, sw_error *error);

/* Calls back for the segment's rollups. After it, sw_visit_is_left tells whether an upload must still be visited, and
 * sets `rolled_up`. */
sw_status sw_visit_rollups(sw_visit *visit, sw_error *error);
bool sw_visit_is_left(sw_visit *visit, const sw_upload *upload);
void sw_rollup_state_free(sw_rollup_state *state);

/* Where the segment has been named, replaces the table by one whose stacks, among `columns`, are the named ones. */
sw_status sw_visit_name_rows(sw_visit *visit, sw_table_id id, uint32_t columns, const sw_table **table,
                             sw_error *error);

/* At the end of each segment. */
void sw_scan_forget_names(sw_scan *scan);

/* Adds names to the coverage's list of what could not be read. */
sw_status sw_scan_note_unreadable(sw_scan *scan, const sw_key_set *names, sw_error *error);

static inline sw_status sw_scan_check(const sw_scan *scan, sw_error *error)
{
    const sw_selection *selection = &scan->plan->selection;
    return selection->check ? selection->check(selection->check_context, error) : SW_OK;
}

static inline sw_status sw_scan_test(sw_scan *scan, size_t matcher, sw_slice value, bool *matches, sw_error *error)
{
    return sw_selector_test_with(scan->plan->selection.selector, &scan->match_data, matcher, value, matches, error);
}

static inline uint64_t sw_matcher_bit(size_t matcher)
{
    return UINT64_C(1) << matcher;
}
