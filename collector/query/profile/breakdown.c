#include "query/profile/breakdown.h"

#include "model/labels.h"

enum {
    TOTAL,
    NAME
};

const char *const sw_breakdown_columns[] = {[TOTAL] = "total", [NAME] = "name", NULL};

static sw_cell cell_of(const void *context, size_t row, size_t column)
{
    const sw_series_run *run = &((const sw_series *)context)->runs.items[row];
    if (column == TOTAL)
        return (sw_cell){.kind = SW_CELL_NUMBER, .number = (long double)run->total};
    sw_cursor labels = sw_cursor_over(run->labels);
    sw_label first = {0};
    sw_labels_next(&labels, &first);
    return sw_cursor_left(&labels) ? sw_cell_labels(run->labels) : sw_cell_text(first.value);
}

static sw_sum spread_total(const sw_series_points *points, const sw_series_run *run)
{
    sw_sum whole = 0;
    sw_sum fractions = 0;
    for (size_t at = run->first; at < run->end; at++) {
        whole += points->points.items[at].spread;
        fractions += points->points.items[at].spread_fraction;
    }
    return whole + sw_sum_divide(fractions, SW_SHARE_ONE);
}

sw_status sw_breakdown_build(sw_scan *scan, const sw_series_spec *spec, const sw_listing *listing,
                             sw_breakdown *breakdown, sw_error *error)
{
    sw_series *series = &breakdown->series;
    bool spread = sw_scan_selection(scan)->spread;
    sw_series_spec single = {.type = spec->type,
                             .step_ns = SW_SERIES_SINGLE_STEP_NS,
                             .group_by = spec->group_by,
                             .without_rates = !spread,
                             .filter = spec->filter};
    SW_TRY(sw_series_build(scan, &single, series, error));
    for (size_t i = 0; spread && series->type.kind == SW_KIND_AMOUNT && i < series->runs.count; i++)
        series->runs.items[i].total = spread_total(&series->points, &series->runs.items[i]);
    sw_list_rows rows = {
        .context = series, .count = series->runs.count, .columns = sw_breakdown_columns, .cell = cell_of};
    return sw_list_page_make(&rows, listing, &breakdown->page, error);
}

void sw_breakdown_free(sw_breakdown *breakdown)
{
    sw_series_free(&breakdown->series);
    sw_list_page_free(&breakdown->page);
}
