#include "watch/service/route_costs.h"

#include <math.h>

#include "base/clock.h"
#include "query/profile/series.h"
#include "query/timeline/point_stats.h"
#include "query/timeline/timeline.h"
#include "watch/judge/trace.h"
#include "watch/service/latest.h"

#define ROUTE_LABEL "route"
/* Rollups do not keep the labels of samples, so each sample is read. */
#define MEASURED_MAX (6 * SW_HOUR)

static const sw_group_by by_route = {1, {{(const uint8_t *)ROUTE_LABEL, sizeof ROUTE_LABEL - 1}}};

static sw_status add(sw_route_costs *costs, sw_slice labels, sw_route_cost cost, sw_error *error)
{
    size_t position = sw_key_set_add(&costs->routes, sw_labels_find(labels, sw_text(ROUTE_LABEL)));
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(&costs->costs, position + 1))
        return SW_FAIL_MEMORY(error);
    costs->costs.items[position].cpu_ns += cost.cpu_ns;
    costs->costs.items[position].requests += cost.requests;
    costs->all.cpu_ns += cost.cpu_ns;
    costs->all.requests += cost.requests;
    return SW_OK;
}

static sw_status add_cpu(sw_scan *scan, sw_route_costs *costs, sw_error *error)
{
    sw_series_spec spec = {
        .type = sw_text("cpu:nanoseconds:amount"), .step_ns = SW_DAY, .group_by = by_route, .without_rates = true};
    sw_series series = {0};
    sw_status status = sw_series_build(scan, &spec, &series, error);
    for (size_t i = 0; status == SW_OK && i < series.runs.count; i++)
        status = add(costs, series.runs.items[i].labels, (sw_route_cost){.cpu_ns = series.runs.items[i].total}, error);
    sw_series_free(&series);
    return status;
}

static sw_status add_requests(sw_scan *scan, sw_route_costs *costs, sw_error *error)
{
    sw_timeline timeline = {0};
    sw_timeline_spec spec = {
        .aggregator = &sw_counter_aggregator, .by = by_route, .name = sw_buffer_slice(&costs->counter)};
    sw_status status = sw_timeline_run(&timeline, scan, &spec, error);
    for (size_t i = 0; status == SW_OK && i < timeline.groups.count; i++) {
        const sw_timeline_group *group = &timeline.groups.items[i];
        const sw_shares *counters = &((const sw_counter_stats *)group->stats)->names;
        if (counters->count)
            status = add(costs, group->labels, (sw_route_cost){.requests = counters->items[0].all.sum}, error);
    }
    sw_timeline_free(&timeline);
    return status;
}

/* The uploads are in the coverage already, so these passes have one of their own. */
static sw_status count_requests(const sw_latest *latest, sw_route_costs *costs, sw_error *error)
{
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    sw_status status = sw_scan_open_cursor(&latest->plan, &coverage, &scan, error);
    if (status == SW_OK)
        status = sw_request_counter_find(scan, &costs->counter, error);
    if (status == SW_OK && costs->counter.size)
        status = add_requests(scan, costs, error);
    if (status == SW_OK && !sw_coverage_add_unreadable(sw_scan_coverage(latest->scan), &coverage.unreadable))
        status = SW_FAIL_MEMORY(error);
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
    return status;
}

sw_status sw_route_costs_query(sw_scan *scan, sw_route_costs *costs, sw_error *error)
{
    sw_latest latest;
    sw_status status = sw_latest_open(&latest, scan, SW_METRIC_CPU, MEASURED_MAX, error);
    costs->range = latest.plan.selection.range;
    costs->is_cut = latest.is_cut;
    if (status == SW_OK && costs->range.from_ns < costs->range.until_ns)
        status = add_cpu(latest.scan, costs, error);
    if (status == SW_OK && costs->costs.count)
        status = count_requests(&latest, costs, error);
    if (costs->costs.count == 1 && !costs->routes.keys.items[0].size)
        costs->costs.count = 0;
    sw_scan_close(latest.scan);
    return status;
}

void sw_route_costs_free(sw_route_costs *costs)
{
    sw_buffer_free(&costs->counter);
    sw_key_set_free(&costs->routes);
    SW_VEC_FREE(&costs->costs);
}

double sw_route_cost_per_request(sw_route_cost cost)
{
    return cost.requests > 0 ? (double)cost.cpu_ns / (double)cost.requests : NAN;
}

double sw_route_costs_per_request(const sw_route_costs *costs, size_t row)
{
    return costs->routes.keys.items[row].size ? sw_route_cost_per_request(costs->costs.items[row]) : NAN;
}

static sw_cell cell_of(const void *context, size_t row, size_t column)
{
    const sw_route_costs *costs = context;
    sw_route_cost cost = costs->costs.items[row];
    const sw_cell cells[] = {sw_cell_real((double)cost.cpu_ns), sw_cell_real((double)cost.requests),
                             sw_cell_real(sw_route_costs_per_request(costs, row)),
                             sw_cell_text(costs->routes.keys.items[row])};
    return cells[column];
}

sw_list_rows sw_route_costs_rows(const sw_route_costs *costs)
{
    static const char *const columns[] = {"cpu", "requests", "cpu_per_request", "route", NULL};
    return (sw_list_rows){costs, costs->costs.count, columns, cell_of};
}
