#include "query/scan/plan.h"

static sw_status add_partition(sw_scan_plan *plan, sw_slice service, sw_coverage *coverage, sw_error *error)
{
    if (!SW_VEC_RESERVE(&plan->partitions, 1))
        return SW_FAIL_MEMORY(error);
    sw_snapshot *snapshot = NULL;
    SW_TRY(sw_source_snapshot_lazily(plan->selection.source, plan->selection.tenant, service, &snapshot, error));
    plan->partitions.items[plan->partitions.count++] = snapshot;
    bool fits = true;
    for (size_t i = 0; fits && i < snapshot->damaged_count; i++)
        fits = sw_key_set_add(&coverage->unreadable, sw_text(snapshot->damaged[i])) != SW_NO_KEY;
    return fits ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_selection_has_service(const sw_selection *selection, sw_slice service, bool *matches, sw_error *error)
{
    *matches = selection->service.size == 0 || sw_slice_equal(selection->service, service);
    for (size_t i = 0; *matches && i < sw_selector_count(selection->selector); i++) {
        if (sw_slice_is(sw_selector_name(selection->selector, i), SW_SERVICE_LABEL))
            SW_TRY(sw_selector_test(selection->selector, i, service, matches, error));
    }
    return SW_OK;
}

static sw_status add_if_selected(sw_scan_plan *plan, sw_slice service, sw_coverage *coverage, sw_error *error)
{
    bool matches = false;
    SW_TRY(sw_selection_has_service(&plan->selection, service, &matches, error));
    return matches ? add_partition(plan, service, coverage, error) : SW_OK;
}

sw_status sw_scan_plan_selection(sw_scan_plan *plan, const sw_selection *selection, sw_coverage *coverage,
                                 sw_error *error)
{
    *plan = (sw_scan_plan){.selection = *selection,
                           .first_number = INT64_MIN,
                           .last_number = INT64_MAX,
                           .has_symbols = sw_symbol_store_has_any(selection->symbols, selection->tenant),
                           .matcher_count = sw_selector_count(selection->selector)};
    if (!coverage->lags) {
        coverage->complete_until_ns = sw_source_complete_until(selection->source);
        coverage->lags = coverage->complete_until_ns != SW_ABSENT;
    }
    for (size_t i = 0; i < plan->matcher_count; i++) {
        bool matches = false;
        SW_TRY(sw_selector_test(selection->selector, i, sw_text(""), &matches, error));
        plan->refuse_empty |= (uint64_t)!matches << i;
        plan->by_recording |= (uint64_t)sw_slice_is(sw_selector_name(selection->selector, i), SW_RECORDING_KEY) << i;
    }
    if (selection->service.size)
        return add_if_selected(plan, selection->service, coverage, error);

    sw_partition_list partitions = {0};
    sw_status status = sw_source_list(selection->source, selection->tenant, &partitions, error);
    for (size_t i = 0; status == SW_OK && i < partitions.count; i++)
        status = add_if_selected(plan, partitions.items[i].service, coverage, error);
    SW_VEC_FREE(&partitions);
    /* What was asked for may be just what damage took. An empty snapshot still has the store's own notes. */
    return status == SW_OK && plan->partitions.count == 0 ? add_partition(plan, sw_text(""), coverage, error) : status;
}

sw_status sw_scan_plan_cover_removals(const sw_scan_plan *plan, sw_range range, sw_coverage *coverage, sw_error *error)
{
    const sw_selection *selection = &plan->selection;
    if (!selection->source)
        return SW_OK;
    sw_removed_table removed = {0};
    sw_status status =
        sw_source_find_removed(selection->source, selection->tenant, range.from_ns, range.until_ns, &removed)
            ? SW_OK
            : SW_FAIL_MEMORY(error);
    for (size_t i = 0; status == SW_OK && i < removed.names.keys.count; i++) {
        bool matches = true;
        if (removed.names.keys.items[i].size)
            status = sw_selection_has_service(selection, removed.names.keys.items[i], &matches, error);
        const sw_removed_spans *spans = &removed.spans.items[i];
        if (matches)
            coverage->removed_until_ns = SW_MAX(coverage->removed_until_ns, spans->items[spans->count - 1].last_ns + 1);
    }
    sw_removed_table_free(&removed);
    return status;
}

sw_status sw_scan_plan_uploads(sw_scan_plan *plan, const sw_snapshot *partition, int64_t first_number,
                               sw_symbol_store *symbols, sw_error *error)
{
    *plan = (sw_scan_plan){.selection = {.symbols = symbols, .tenant = partition->tenant, .range = SW_ALL_TIME},
                           .first_number = first_number,
                           .last_number = partition->last_number,
                           .as_ingested = true,
                           .has_symbols = sw_symbol_store_has_any(symbols, partition->tenant)};
    for (size_t i = 0; i < partition->segment_count; i++) {
        const sw_summary *summary = sw_segment_summary(partition->segments[i]);
        if (summary->upload_count && summary->last_number >= first_number) {
            plan->last_number = SW_MIN(plan->last_number, summary->last_number);
            return SW_VEC_PUSH(&plan->partitions, partition) ? SW_OK : SW_FAIL_MEMORY(error);
        }
    }
    return SW_OK;
}

sw_status sw_scan_plan_narrow(sw_scan_plan *narrowed, const sw_scan_plan *plan,
                              bool (*wants)(const void *context, sw_slice service), const void *context,
                              sw_error *error)
{
    *narrowed = *plan;
    memset(&narrowed->partitions, 0, sizeof narrowed->partitions);
    for (size_t i = 0; i < plan->partitions.count; i++) {
        const sw_snapshot *partition = plan->partitions.items[i];
        if (wants(context, partition->service) && !SW_VEC_PUSH(&narrowed->partitions, partition))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

void sw_scan_plan_free(sw_scan_plan *plan)
{
    for (size_t i = 0; !plan->as_ingested && i < plan->partitions.count; i++)
        sw_snapshot_release((sw_snapshot *)plan->partitions.items[i]);
    SW_VEC_FREE(&plan->partitions);
}
