/* A cursor's state. scan.c owns it, pass.c finds uploads with it, visit.c reads and filters their records, and
 * visit_names.c names their stacks. */
#pragma once

#include "query/scan/record_keys.h"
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

struct sw_scan {
    const sw_scan_plan *plan;
    sw_scan_plan own_plan; /* if sw_scan_open made it */
    size_t first_segment;
    size_t end_segment;
    sw_coverage *coverage;
    sw_matcher_state matchers[SW_MATCHERS_MAX];
    sw_match_data *match_data;
    uint64_t segments_opened;
    size_t rollups_used;
    sw_resolver resolver;     /* its `symbols` are NULL if the tenant has none */
    uint64_t symbols_version; /* of the tenant's symbols, before the resolver loaded any */

    const sw_pass *pass;
    bool stopped;

    /* For the segment. Each list runs beside the directory's. */
    bool begun;
    SW_VEC(sw_series_state) series;
    SW_VEC(bool) wanted_layouts;
    SW_VEC(bool) used_rollups;
    bool rollups_hold_all; /* no upload lies between two of them */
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
