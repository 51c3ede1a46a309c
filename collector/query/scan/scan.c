/* Opens and closes cursors. */
#include "query/scan/state.h"

sw_status sw_scan_open_cursor(const sw_scan_plan *plan, sw_coverage *coverage, sw_scan **scan, sw_error *error)
{
    sw_scan *made = *scan = sw_alloc(1, sizeof *made);
    if (!made)
        return SW_FAIL_MEMORY(error);
    made->plan = plan;
    made->coverage = coverage;
    if (plan->has_symbols)
        made->resolver = (sw_resolver){.symbols = plan->selection.symbols, .tenant = plan->selection.tenant};
    for (size_t i = 0; i < plan->matcher_count; i++)
        made->matchers[i].key = sw_record_key_make(sw_selector_name(plan->selection.selector, i));
    return SW_OK;
}

sw_status sw_scan_open(const sw_selection *selection, sw_coverage *coverage, sw_scan **scan, sw_error *error)
{
    *scan = NULL;
    sw_scan_plan plan;
    sw_status status = sw_scan_plan_selection(&plan, selection, coverage, error);
    if (status == SW_OK)
        status = sw_scan_plan_cover_removals(&plan, selection->range, coverage, error);
    if (status == SW_OK)
        status = sw_scan_open_cursor(&plan, coverage, scan, error);
    if (!*scan) {
        sw_scan_plan_free(&plan);
        return status;
    }
    (*scan)->own_plan = plan;
    (*scan)->plan = &(*scan)->own_plan;
    return SW_OK;
}

sw_status sw_scan_note_unreadable(sw_scan *scan, const sw_key_set *names, sw_error *error)
{
    return sw_coverage_add_unreadable(scan->coverage, names) ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_scan_close(sw_scan *scan)
{
    if (!scan)
        return;
    for (size_t i = 0; i < scan->plan->matcher_count; i++) {
        sw_record_key_free(&scan->matchers[i].key);
        SW_VEC_FREE(&scan->matchers[i].by_attribute);
        SW_VEC_FREE(&scan->matchers[i].by_track);
    }
    for (size_t i = 0; i < SW_TABLES; i++)
        SW_VEC_FREE(&scan->picked[i]);
    sw_resolver_free(&scan->resolver);
    sw_match_data_free(scan->match_data);
    SW_VEC_FREE(&scan->series);
    SW_VEC_FREE(&scan->wanted_layouts);
    sw_rollup_state_free(&scan->rollups);
    sw_scan_plan_free(&scan->own_plan);
    sw_free(scan);
}

const sw_scan_plan *sw_scan_get_plan(const sw_scan *scan)
{
    return scan->plan;
}

const sw_selection *sw_scan_selection(const sw_scan *scan)
{
    return &scan->plan->selection;
}

sw_status sw_scan_cover_removals(sw_scan *scan, sw_range range, sw_error *error)
{
    return sw_scan_plan_cover_removals(scan->plan, range, scan->coverage, error);
}

sw_coverage *sw_scan_coverage(const sw_scan *scan)
{
    return scan->coverage;
}

void sw_scan_stop(sw_scan *scan)
{
    scan->stopped = true;
}

size_t sw_scan_rollups_used(const sw_scan *scan)
{
    return scan->rollups_used;
}
