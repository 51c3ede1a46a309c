#include "query/timeline/pause_stats.h"

static bool add(void *context, sw_row_source *source, const uint32_t *rows, size_t count)
{
    sw_pause_stats *stats = context;
    const sw_table *pauses = source->tables[SW_TABLE_PAUSES];
    for (size_t i = 0; i < count; i++) {
        uint32_t name = sw_row_source_string(source, sw_table_ref(pauses, SW_NAME, rows[i]));
        sw_pause_totals *totals = source->totals_only ? &stats->all : SW_KEYED_TABLE_AT(&stats->names, name);
        if (!totals || !sw_histogram_add_measured(&totals->duration, sw_table_number(pauses, SW_DURATION, rows[i])))
            return false;
        totals->name = sw_row_source_text(source, name);
        totals->count++;
    }
    return !source->failed;
}

static bool merge_totals(sw_pause_totals *into, const sw_pause_totals *from)
{
    into->count += from->count;
    return sw_histogram_merge(&into->duration, &from->duration);
}

static bool merge(void *target, const void *other)
{
    sw_pause_stats *into = target;
    const sw_pause_stats *from = other;
    for (size_t i = 0; i < from->names.count; i++) {
        sw_pause_totals *totals = SW_KEYED_TABLE_AT(&into->names, from->names.index.keys.items[i]);
        if (!totals || !merge_totals(totals, &from->names.items[i]))
            return false;
        totals->name = from->names.items[i].name;
    }
    return merge_totals(&into->all, &from->all);
}

static int compare(const void *left, const void *right)
{
    const sw_pause_totals *a = left;
    const sw_pause_totals *b = right;
    int order = SW_ORDER(b->duration.sum, a->duration.sum);
    return order ? order : sw_slice_compare(a->name, b->name);
}

static bool finish(void *context)
{
    sw_pause_stats *stats = context;
    for (size_t i = 0; i < stats->names.count; i++) {
        if (!merge_totals(&stats->all, &stats->names.items[i]))
            return false;
    }
    SW_VEC_SORT(&stats->names, compare);
    return true;
}

static void release(void *context)
{
    sw_pause_stats *stats = context;
    for (size_t i = 0; i < stats->names.count; i++)
        sw_histogram_free(&stats->names.items[i].duration);
    sw_histogram_free(&stats->all.duration);
    SW_KEYED_TABLE_FREE(&stats->names);
}

static sw_sum weight(const void *stats)
{
    return ((const sw_pause_stats *)stats)->all.duration.sum;
}

const sw_aggregator sw_pause_aggregator = {
    .table = SW_TABLE_PAUSES,
    .columns = SW_BIT(SW_DURATION) | SW_BIT(SW_NAME),
    .stats_size = sizeof(sw_pause_stats),
    .add = add,
    .merge = merge,
    .finish = finish,
    .release = release,
    .weight = weight,
};
