/* What a query reads: its selection, and the snapshots that it took. A plan does not change once it is
 * made, so all passes see one state of the store, and threads may share it. Cursors run it (query/scan/scan.h). */
#pragma once

#include "base/worker_pool.h"
#include "query/scan/coverage.h"
#include "query/scan/selector.h"
#include "symbols/symbol_store.h"

/* [from_ns, until_ns), in Unix time. */
typedef struct {
    int64_t from_ns;
    int64_t until_ns;
} sw_range;

#define SW_ALL_TIME ((sw_range){.from_ns = INT64_MIN, .until_ns = INT64_MAX})

static inline bool sw_range_holds(sw_range range, int64_t time_ns)
{
    return time_ns >= range.from_ns && time_ns < range.until_ns;
}

/* In a selector, the id of the recording that a record is in. */
#define SW_RECORDING_KEY "__recording__"

/* What it points at must outlive the plan. */
typedef struct {
    sw_source *source;
    sw_symbol_store *symbols; /* names addresses; or NULL */
    sw_slice tenant;
    sw_selector *selector; /* or NULL */
    sw_range range;
    bool spread; /* amounts without times count by the part of their upload that is in range (query/scan/edges.h) */

    sw_slice service; /* if not empty, only this partition */

    /* Optional, and polled by every cursor: any status but SW_OK ends the pass with it. */
    sw_status (*check)(const void *context, sw_error *error);
    const void *check_context;

    sw_workers *workers; /* lends helpers to sw_scan_share; or NULL */
    int64_t alone_ns;    /* they are not called for less work than this */
} sw_selection;

sw_status sw_selection_has_service(const sw_selection *selection, sw_slice service, bool *matches, sw_error *error);

typedef struct {
    sw_selection selection;
    SW_VEC(const sw_snapshot *) partitions; /* by service. Borrowed if `as_ingested` */
    int64_t first_number;                   /* inclusive bounds on the numbers of the uploads */
    int64_t last_number;
    bool as_ingested; /* deleted uploads are visited too, and rollups are not used */
    bool has_symbols; /* the tenant has debug files */
    size_t matcher_count;
    uint64_t refuse_empty; /* a bit for each matcher that refuses the empty value */
    uint64_t by_recording; /* and for each of SW_RECORDING_KEY. Only uploads' own headers can answer those */
} sw_scan_plan;

/* Copies the selection and takes its snapshots. What they are known to lack goes into `coverage`. */
sw_status sw_scan_plan_selection(sw_scan_plan *plan, const sw_selection *selection, sw_coverage *coverage,
                                 sw_error *error);

/* Notes in `coverage` whether the range reaches into what was removed from the selected services for age or room. */
sw_status sw_scan_plan_cover_removals(const sw_scan_plan *plan, sw_range range, sw_coverage *coverage, sw_error *error);

/* The uploads of a borrowed snapshot from `first_number` to the end of the first segment that has any, as they were
 * ingested. Without one, the plan has no partition. `symbols` may be NULL. */
sw_status sw_scan_plan_uploads(sw_scan_plan *plan, const sw_snapshot *partition, int64_t first_number,
                               sw_symbol_store *symbols, sw_error *error);

/* The partitions for which `wants` holds. It borrows the snapshots of `plan`: free only its list, whatever the result.
 */
sw_status sw_scan_plan_narrow(sw_scan_plan *narrowed, const sw_scan_plan *plan,
                              bool (*wants)(const void *context, sw_slice service), const void *context,
                              sw_error *error);

/* Call it after a failure too, and only once the plan's cursors are closed. */
void sw_scan_plan_free(sw_scan_plan *plan);
