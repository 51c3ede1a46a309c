#include "query/span_stats.h"

#include <stdlib.h>

static bool add(void *context, sw_row_source *source, const uint32_t *rows, size_t count)
{
    sw_span_stats *stats = context;
    const sw_table *spans = source->tables[SW_TABLE_SPANS];
    for (size_t i = 0; i < count; i++) {
        size_t row = rows[i];
        uint32_t name = sw_row_source_string(source, sw_table_ref(spans, SW_NAME, row));
        sw_span_totals *totals = source->totals_only ? &stats->all : SW_LEDGER_AT(&stats->names, name);
        if (!totals || !sw_histogram_add_measured(&totals->wall, sw_table_number(spans, SW_DURATION, row)) ||
            !sw_histogram_add_measured(&totals->self_wall, sw_table_number(spans, SW_SPAN_SELF_WALL, row)))
            return false;
        if (totals->count++ == 0) {
            totals->name = sw_row_source_text(source, name);
            totals->max_depth = SW_ABSENT;
        }
        totals->cut += (sw_table_ref(spans, SW_SPAN_FLAGS, row) & SW_SPAN_CUT) != 0;
        totals->max_depth = SW_MAX(totals->max_depth, sw_table_number(spans, SW_SPAN_DEPTH, row));
        sw_measure_add(&totals->cpu, sw_table_number(spans, SW_SPAN_CPU, row));
        sw_measure_add(&totals->self_cpu, sw_table_number(spans, SW_SPAN_SELF_CPU, row));
        sw_measure_add(&totals->allocated, sw_table_number(spans, SW_SPAN_ALLOCATED, row));
        sw_measure_add(&totals->self_allocated, sw_table_number(spans, SW_SPAN_SELF_ALLOCATED, row));
    }
    return !source->failed;
}

static bool merge_totals(sw_span_totals *into, const sw_span_totals *from)
{
    if (from->count == 0)
        return true;
    into->max_depth = into->count ? SW_MAX(into->max_depth, from->max_depth) : from->max_depth;
    into->count += from->count;
    into->cut += from->cut;
    sw_measure_merge(&into->cpu, &from->cpu);
    sw_measure_merge(&into->self_cpu, &from->self_cpu);
    sw_measure_merge(&into->allocated, &from->allocated);
    sw_measure_merge(&into->self_allocated, &from->self_allocated);
    return sw_histogram_merge(&into->wall, &from->wall) && sw_histogram_merge(&into->self_wall, &from->self_wall);
}

static bool merge(void *target, const void *other)
{
    sw_span_stats *into = target;
    const sw_span_stats *from = other;
    for (size_t i = 0; i < from->names.count; i++) {
        sw_span_totals *totals = SW_LEDGER_AT(&into->names, from->names.index.keys.items[i]);
        if (!totals || !merge_totals(totals, &from->names.items[i]))
            return false;
        totals->name = from->names.items[i].name;
    }
    return merge_totals(&into->all, &from->all);
}

sw_sum sw_span_totals_value(const sw_span_totals *totals, sw_span_order order)
{
    switch (order) {
    case SW_SPANS_BY_WALL:
        return totals->wall.sum;
    case SW_SPANS_BY_SELF_CPU:
        return totals->self_cpu.sum;
    case SW_SPANS_BY_CPU:
        return totals->cpu.sum;
    case SW_SPANS_BY_SELF_ALLOCATED:
        return totals->self_allocated.sum;
    case SW_SPANS_BY_ALLOCATED:
        return totals->allocated.sum;
    case SW_SPANS_BY_COUNT:
        return totals->count;
    case SW_SPANS_BY_MAX_WALL:
        return totals->wall.max;
    default:
        return totals->self_wall.sum;
    }
}

static int compare(const void *left, const void *right, void *context)
{
    const sw_span_totals *a = left;
    const sw_span_totals *b = right;
    const sw_span_order *order = context;
    sw_sum a_value = sw_span_totals_value(a, *order);
    sw_sum b_value = sw_span_totals_value(b, *order);
    return a_value != b_value ? SW_ORDER(b_value, a_value) : sw_slice_compare(a->name, b->name);
}

void sw_span_stats_rank(sw_span_stats *stats, sw_span_order order)
{
    if (stats->names.count)
        qsort_r(stats->names.items, stats->names.count, sizeof *stats->names.items, compare, &order);
}

static bool finish(void *context)
{
    sw_span_stats *stats = context;
    if (stats->all.count == 0)
        stats->all.max_depth = SW_ABSENT;
    for (size_t i = 0; i < stats->names.count; i++) {
        if (!merge_totals(&stats->all, &stats->names.items[i]))
            return false;
    }
    sw_span_stats_rank(stats, SW_SPANS_BY_SELF_WALL);
    return true;
}

static void release_totals(sw_span_totals *totals)
{
    sw_histogram_free(&totals->wall);
    sw_histogram_free(&totals->self_wall);
}

static void release(void *context)
{
    sw_span_stats *stats = context;
    for (size_t i = 0; i < stats->names.count; i++)
        release_totals(&stats->names.items[i]);
    release_totals(&stats->all);
    SW_LEDGER_FREE(&stats->names);
}

const sw_aggregator sw_span_aggregator = {
    .table = SW_TABLE_SPANS,
    .columns = SW_BIT(SW_DURATION) | SW_BIT(SW_NAME) | SW_BIT(SW_SPAN_DEPTH) | SW_BIT(SW_SPAN_CPU) |
               SW_BIT(SW_SPAN_ALLOCATED) | SW_BIT(SW_SPAN_SELF_WALL) | SW_BIT(SW_SPAN_SELF_CPU) |
               SW_BIT(SW_SPAN_SELF_ALLOCATED) | SW_BIT(SW_SPAN_FLAGS),
    .stats_size = sizeof(sw_span_stats),
    .add = add,
    .merge = merge,
    .finish = finish,
    .release = release,
};
