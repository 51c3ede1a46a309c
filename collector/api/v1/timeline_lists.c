#include "api/v1/timeline_lists.h"

#include "query/timeline/frame_stats.h"
#include "query/timeline/pause_stats.h"
#include "query/timeline/timeline.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static sw_cell sum_cell(sw_sum sum)
{
    return (sw_cell){.kind = SW_CELL_NUMBER, .number = (long double)sum};
}

static sw_cell ratio_cell(sw_sum part, int64_t whole)
{
    return whole ? sw_cell_real((double)part / (double)whole) : sw_cell_integer(SW_ABSENT);
}

static sw_cell percentile_cell(const sw_histogram *histogram, int percent)
{
    int64_t value = SW_ABSENT;
    if (histogram->count)
        sw_histogram_percentiles(histogram, &percent, 1, &value);
    return sw_cell_integer(value);
}

static sw_cell frame_share_cell(const void *item, size_t column)
{
    const sw_share *share = item;
    return (sw_cell[]){sum_cell(share->all.count),
                       sum_cell(share->notable.count),
                       ratio_cell(share->notable.count, share->all.count),
                       ratio_cell(share->all.sum, share->all.count),
                       sw_cell_text(share->detail.size ? share->detail : share->name),
                       sw_cell_text(share->name)}[column];
}

const sw_timeline_columns sw_frame_share_columns = {
    NAMES("count", "over_budget", "over_budget_share", "mean_work", "name", "held"), frame_share_cell};

static sw_cell frame_group_cell(const void *item, size_t column)
{
    const sw_timeline_group *group = item;
    const sw_frame_stats *stats = group->stats;
    const sw_cell cells[] = {sum_cell(stats->over_budget), sum_cell(stats->count),
                             ratio_cell(stats->over_budget, stats->with_budget), sw_cell_labels(group->labels)};
    return column < SW_COUNT(cells) ? cells[column]
                                    : percentile_cell(&stats->work, column == SW_COUNT(cells) ? 50 : 99);
}

const sw_timeline_columns sw_frame_group_columns = {
    NAMES("over_budget", "count", "over_budget_share", "labels", "p50_work", "p99_work"), frame_group_cell};

static sw_cell span_cell(const void *item, size_t column)
{
    const sw_span_totals *totals = item;
    if (column < SW_SPAN_ORDERS)
        return sum_cell(sw_span_totals_value(totals, (sw_span_order)column));
    return column == SW_SPAN_ORDERS ? sw_cell_text(totals->name) : percentile_cell(&totals->wall, 50);
}

const sw_timeline_columns sw_span_columns = {NAMES("self_wall", "wall", "self_cpu", "cpu", "self_allocated",
                                                   "allocated", "count", "max_wall", "name", "p50_wall"),
                                             span_cell};

static sw_cell pause_cell(const void *item, size_t column)
{
    const sw_pause_totals *totals = item;
    const sw_cell cells[] = {sum_cell(totals->duration.sum), sum_cell(totals->count), sw_cell_text(totals->name),
                             sw_cell_integer(totals->duration.count ? totals->duration.max : SW_ABSENT)};
    return column < SW_COUNT(cells) ? cells[column] : percentile_cell(&totals->duration, 50);
}

const sw_timeline_columns sw_pause_columns = {NAMES("total", "count", "name", "max_duration", "p50_duration"),
                                              pause_cell};

static sw_cell wait_cell(const void *item, size_t column)
{
    const sw_share *share = item;
    return (sw_cell[]){sum_cell(share->all.sum), sum_cell(share->all.count), sum_cell(share->notable.sum),
                       sw_cell_text(share->name)}[column];
}

const sw_timeline_columns sw_wait_columns = {NAMES("blocked", "count", "main_thread", "name"), wait_cell};

static sw_cell holder_state_cell(const void *item, size_t column)
{
    const sw_share *share = item;
    return (sw_cell[]){sum_cell(share->all.sum), sum_cell(share->notable.sum), sw_cell_text(share->name)}[column];
}

const sw_timeline_columns sw_holder_state_columns = {NAMES("duration", "count", "name"), holder_state_cell};
