/* The one loop over partitions, segments, blocks and uploads that every query shares.
 *
 * A scan is one thread's cursor over a plan, and holds all the state that changes. A
 * pass calls back for each upload that may hold selected records; the callback reads the tables that it needs through
 * the visit.
 *
 * A matcher is given the series' label of its name. Where the series has none it is "residual", and is given each
 * record's value instead (query/scan/record_keys.h).
 *
 * Answers must not show how the data is stored: let nothing depend on ids, on the order of rows, or on where one
 * segment ends. Uploads do come in a fixed order: by service, then by arrival; except within sw_scan_share. */
#pragma once

#include "query/scan/plan.h"

typedef struct sw_scan sw_scan;

/* Where a pass has got to. It is valid during one callback. */
typedef struct {
    sw_scan *scan;
    const sw_snapshot *partition;
    sw_segment *segment;
    const sw_directory *directory;
    uint64_t segment_serial; /* differs for each segment of a scan's passes, and is never 0: a key for memos */
    sw_range range;          /* the pass's */

    /* These are set for `upload`. For `level_run` so are `layout`, `labels`, `labelled` and `wanting`; and for
     * `rollup`, where they are those of one of its series. */
    const sw_layout *layout;
    const sw_upload *upload;
    sw_slice labels; /* packed */
    const sw_block *block;
    size_t position;   /* in the block */
    uint64_t residual; /* a bit for each matcher that this upload's records must still be tested against */
    uint64_t labelled; /* a bit for each matcher that names one of `labels` */
    uint64_t wanting;  /* a bit for each of the others that refuses a record without its key */

    /* Whether the upload goes into the coverage when the callback returns; the callback may change it. It starts true
     * if the upload starts in the range and no matcher is wanting, and becomes true when a record of it is selected. */
    bool counts;

    bool rolled_up; /* the upload was in a rollup that the pass was given, and comes again by sw_visit_again */
    size_t group;   /* of that rollup */

    const sw_call_paths *paths; /* if the segment's rows hold those: see sw_visit_use_paths */

    /* While a callback has this set, symbols and stacks are given as they are stored. Each segment starts without. */
    bool unnamed;
} sw_visit;

/* Every callback is optional. One that fails with SW_ERR_CORRUPT or SW_ERR_IO has the segment named in the coverage,
 * and the pass goes on; any other failure ends it. */
typedef struct {
    void *context;
    uint32_t tables;          /* if not 0, only uploads that have rows in one of these (SW_BIT) */
    const sw_range *range;    /* instead of the selection's */
    const sw_range *arrivals; /* if set, only uploads that arrived in it. Not for a pass with rollups */
    bool whole_uploads;       /* sw_visit_select ignores the range, which then only chooses uploads */
    bool every_series;        /* also visit uploads that no label rules out, although none of their records can match */
    bool missed_notes;        /* `upload` is also given the notes of missed profiles (ingest/missed.h) */
    bool anonymous;           /* the callbacks do without identities and totals: see sw_segment_omit_details */
    bool keeps_headers;       /* with `anonymous`, if it seldom reads rows: see sw_segment_open_kept_block */
    bool uncounted;           /* add no uploads to the coverage: for all but one of a query's passes */

    /* Asked once for each layout and matching series of a segment. */
    bool (*wants_layout)(void *context, const sw_layout *layout);
    bool (*wants_series)(void *context, sw_slice labels);

    /* Called for the segments in which something is visited. Symbols can still be read in `end_segment`, after which
     * the segment is unloaded. */
    sw_status (*begin_segment)(void *context, sw_visit *visit, sw_error *error);
    sw_status (*end_segment)(void *context, sw_visit *visit, sw_error *error);

    /* Called for each selected upload that touches the range, from sw_upload_first_ns to sw_upload_last_ns. */
    sw_status (*upload)(void *context, sw_visit *visit, sw_error *error);

    /* If set, called with a part of a rollup in place of its uploads, wherever all their samples are selected.
     * Not for a pass with `tables`. */
    sw_status (*rollup)(void *context, sw_visit *visit, size_t rollup, size_t part, sw_error *error);
    bool needs_stacks; /* only rollups that have them will do */
    /* With `needs_stacks`: the pass also takes a rollup that lies mostly in the range. Its uploads that start outside
     * then come with `rolled_up` set and `counts` not, and the pass must subtract all their samples. */
    bool subtracts;
    /* Whether one rollup may hold two series. It must be an equivalence. Without it, any that are selected may. */
    bool (*same_group)(void *context, sw_slice labels, sw_slice other_labels);
    /* A rollup that is refused is replaced by its children, or else by its uploads. */
    bool (*wants_rollup)(void *context, const sw_visit *visit, const sw_rollup *rollup);

    /* If set, called for each selected level run in place of all uploads and rollups, in a segment that lists its runs
     * and has nothing deleted. The run may reach out of the range. */
    sw_status (*level_run)(void *context, sw_visit *visit, const sw_level_run *run, sw_error *error);

    /* If set, is given SW_ERR_CORRUPT and SW_ERR_IO in place of the coverage. The pass goes on if it returns SW_OK. */
    sw_status (*unreadable)(void *context, sw_status status, const sw_error *error);
} sw_pass;

/* Plans the selection and opens one cursor over all of it. The passes add to `coverage`, which must outlive it. */
sw_status sw_scan_open(const sw_selection *selection, sw_coverage *coverage, sw_scan **scan, sw_error *error);

/* The same for a plan that the caller has made and keeps. */
sw_status sw_scan_open_cursor(const sw_scan_plan *plan, sw_coverage *coverage, sw_scan **scan, sw_error *error);

#define SW_SEATS_MAX 16
#define SW_SHARED_PASSES_MAX 2

/* One thread's part of a query. Every seat runs the same passes in the same order, none of which is stopped, and keeps
 * what it finds apart from the others'. Between them they are given each rollup and upload once, and several may begin
 * and end one segment. */
typedef sw_status sw_shared_work(void *context, size_t seat, sw_scan *cursor, sw_error *error);

/* Calls `work` with seat 0 and this scan. If that goes on for long and the selection's workers have idle cores, helper
 * threads call it too, each with a seat and a cursor of its own. When it returns they have all ended, and the scan's
 * coverage has what they covered; after a failure, none of their uploads. */
sw_status sw_scan_share(sw_scan *scan, sw_shared_work *work, void *context, sw_error *error);

void sw_scan_close(sw_scan *scan);

const sw_scan_plan *sw_scan_get_plan(const sw_scan *scan);
const sw_selection *sw_scan_selection(const sw_scan *scan);
sw_coverage *sw_scan_coverage(const sw_scan *scan);

/* For an answer that depends on a wider range than the selection's. See sw_scan_plan_cover_removals. */
sw_status sw_scan_cover_removals(sw_scan *scan, sw_range range, sw_error *error);

/* Passes do not nest. */
sw_status sw_scan_run(sw_scan *scan, const sw_pass *pass, sw_error *error);

/* Called from a callback: ends the pass, successfully, when the callback returns. */
void sw_scan_stop(sw_scan *scan);

/* How many parts of rollups the passes so far have used. */
size_t sw_scan_rollups_used(const sw_scan *scan);

/* The segment's symbols, which stay valid until it ends. Addresses have the names that the tenant's debug files give
 * them (symbols/naming.h), and the stacks in all rows that are read through the visit are those of these symbols. */
sw_status sw_visit_symbols(sw_visit *visit, sw_symbols_scope scope, const sw_symbols **symbols, sw_error *error);

/* Like sw_segment_use_paths, for `begin_segment`. It also gives NULL where debug files name the segment's stacks. */
sw_status sw_visit_use_paths(sw_visit *visit, const sw_call_paths **paths, sw_error *error);

/* Cheaper, for a caller that looks up only strings and attributes. */
sw_status sw_visit_strings(sw_visit *visit, const sw_symbols **symbols, sw_error *error);

/* Called from `wants_rollup`: whether the pass could be given this one, whatever the range. */
bool sw_visit_can_use(const sw_visit *visit, const sw_rollup *rollup);

/* Called from `rollup`: has those uploads of the part that start in the range given to `upload` as well, later in the
 * segment, with `rolled_up` set. They do not count in the coverage again. */
sw_status sw_visit_again(sw_visit *visit, size_t rollup, size_t part, sw_range starts, sw_error *error);

/* Like sw_segment_read_rollup. */
sw_status sw_visit_read_rollup(sw_visit *visit, size_t rollup, size_t part, sw_rollup_half half, uint32_t columns,
                               const sw_table **table, sw_error *error);

/* All the rows of one of the upload's tables, with at least `columns` (SW_BIT); an empty table if it has none. Valid
 * until the callback returns or the table is read with more columns. Tracks are always read whole. */
sw_status sw_visit_read(sw_visit *visit, sw_table_id id, uint32_t columns, const sw_table **table, sw_error *error);

/* Some rows of a table: `for (size_t i = 0; i < rows.count; i++) { size_t row = sw_rows_at(&rows, i); ... }`. */
typedef struct {
    sw_table_id id;
    const sw_table *table;
    size_t count;
    const uint32_t *picked; /* in rising order; NULL when it is all of them */
} sw_rows;

static inline size_t sw_rows_at(const sw_rows *rows, size_t index)
{
    return rows->picked ? rows->picked[index] : index;
}

/* True if every record of the upload is selected, which its header alone tells. */
bool sw_visit_selects_all(const sw_visit *visit);

/* Like sw_visit_read, with SW_TIME too, but gives the rows that count in the range and pass the residual matchers. */
sw_status sw_visit_select(sw_visit *visit, sw_table_id id, uint32_t columns, sw_rows *rows, sw_error *error);

/* The Unix time at which a record counts: its own start, or its recording's if it has none. */
static inline int64_t sw_visit_time(const sw_visit *visit, const sw_table *table, size_t row)
{
    return visit->upload->start_ns + sw_or_zero(sw_table_number(table, SW_TIME, row));
}
