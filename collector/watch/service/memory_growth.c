#include "watch/service/memory_growth.h"

#include "watch/service/latest.h"

static int by_key(const void *a, const void *b)
{
    return sw_slice_compare(((const sw_grower *)a)->key, ((const sw_grower *)b)->key);
}

sw_status sw_memory_growth_query(sw_scan *scan, sw_memory_growth *found, sw_error *error)
{
    sw_latest latest;
    sw_status status = sw_latest_open(&latest, scan, SW_METRIC_HEAP, SW_GROWTH_WINDOW_MAX, error);
    found->range = latest.plan.selection.range;
    found->is_cut = latest.is_cut;
    if (status == SW_OK)
        status = sw_growth_survey(&found->growth, latest.scan, SW_METRIC_HEAP, error);
    SW_VEC_SORT(&found->growth.growers, by_key);
    sw_scan_close(latest.scan);
    return status;
}

static sw_cell cell_of(const void *context, size_t row, size_t column)
{
    const sw_grower *site = &((const sw_memory_growth *)context)->growth.growers.items[row];
    const sw_cell cells[] = {sw_cell_real(site->rate), sw_cell_real(site->amount), sw_cell_text(site->name)};
    return cells[column];
}

sw_list_rows sw_memory_growth_rows(const sw_memory_growth *found)
{
    static const char *const columns[] = {"rate", "bytes", "name", NULL};
    return (sw_list_rows){found, found->growth.growers.count, columns, cell_of};
}
