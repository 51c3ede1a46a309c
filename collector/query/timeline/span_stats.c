#include "query/timeline/span_stats.h"

#include <stdlib.h>

/* Rows are added a batch and a column at a time: short loops let the misses in the histograms' counts overlap, and a
 * blank column costs nothing. */
#define BATCH_ROWS 256

typedef struct {
    const sw_table *spans;
    const uint32_t *rows;
    size_t count;
    sw_span_totals *totals[BATCH_ROWS];
} batch;

static bool find_totals(sw_span_stats *stats, sw_row_source *source, batch *next)
{
    /* Entries move when one is added, so their addresses are taken last. */
    size_t positions[BATCH_ROWS];
    for (size_t i = 0; i < next->count; i++) {
        uint32_t name = sw_row_source_string(source, sw_table_ref(next->spans, SW_NAME, next->rows[i]));
        sw_span_totals *totals = source->totals_only ? &stats->all : SW_KEYED_TABLE_AT(&stats->names, name);
        if (!totals)
            return false;
        if (totals->count++ == 0) {
            totals->name = sw_row_source_text(source, name);
            totals->max_depth = SW_ABSENT;
        }
        totals->sampled += source->is_sampled;
        positions[i] = stats->names.index.found;
    }
    for (size_t i = 0; i < next->count; i++)
        next->totals[i] = source->totals_only ? &stats->all : &stats->names.items[positions[i]];
    return true;
}

static bool add_histograms(const batch *next, size_t column, size_t offset)
{
    const int64_t *cells = next->spans->columns[column];
    for (size_t i = 0; cells && i < next->count; i++) {
        if (!sw_histogram_add_measured((sw_histogram *)((char *)next->totals[i] + offset), cells[next->rows[i]]))
            return false;
    }
    return true;
}

static void add_measures(const batch *next, size_t column, size_t offset)
{
    const int64_t *cells = next->spans->columns[column];
    for (size_t i = 0; cells && i < next->count; i++)
        sw_measure_add((sw_measure *)((char *)next->totals[i] + offset), cells[next->rows[i]]);
}

static bool add_batch(const batch *next)
{
    const int64_t *flags = next->spans->columns[SW_SPAN_FLAGS];
    for (size_t i = 0; flags && i < next->count; i++)
        next->totals[i]->cut += (flags[next->rows[i]] & SW_SPAN_CUT) != 0;
    const int64_t *depths = next->spans->columns[SW_SPAN_DEPTH];
    for (size_t i = 0; depths && i < next->count; i++)
        next->totals[i]->max_depth = SW_MAX(next->totals[i]->max_depth, depths[next->rows[i]]);
    add_measures(next, SW_SPAN_CPU, offsetof(sw_span_totals, cpu));
    add_measures(next, SW_SPAN_SELF_CPU, offsetof(sw_span_totals, self_cpu));
    add_measures(next, SW_SPAN_ALLOCATED, offsetof(sw_span_totals, allocated));
    add_measures(next, SW_SPAN_SELF_ALLOCATED, offsetof(sw_span_totals, self_allocated));
    return add_histograms(next, SW_DURATION, offsetof(sw_span_totals, wall)) &&
           add_histograms(next, SW_SPAN_SELF_WALL, offsetof(sw_span_totals, self_wall));
}

static bool add(void *context, sw_row_source *source, const uint32_t *rows, size_t count)
{
    batch next;
    next.spans = source->tables[SW_TABLE_SPANS];
    for (size_t done = 0; done < count; done += next.count) {
        next.rows = rows + done;
        next.count = SW_MIN(count - done, BATCH_ROWS);
        if (!find_totals(context, source, &next) || !add_batch(&next))
            return false;
    }
    return !source->failed;
}

static bool merge_totals(sw_span_totals *into, const sw_span_totals *from)
{
    if (from->count == 0)
        return true;
    into->max_depth = into->count ? SW_MAX(into->max_depth, from->max_depth) : from->max_depth;
    into->count += from->count;
    into->sampled += from->sampled;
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
        sw_span_totals *totals = SW_KEYED_TABLE_AT(&into->names, from->names.index.keys.items[i]);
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

static bool finish(void *context)
{
    sw_span_stats *stats = context;
    if (stats->all.count == 0)
        stats->all.max_depth = SW_ABSENT;
    for (size_t i = 0; i < stats->names.count; i++) {
        if (!merge_totals(&stats->all, &stats->names.items[i]))
            return false;
    }
    if (stats->names.count)
        qsort_r(stats->names.items, stats->names.count, sizeof *stats->names.items, compare, &stats->order);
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
    SW_KEYED_TABLE_FREE(&stats->names);
}

static sw_sum weight(const void *context)
{
    const sw_span_stats *stats = context;
    return sw_span_totals_value(&stats->all, stats->order);
}

const sw_aggregator sw_span_aggregator = {
    .table = SW_TABLE_SPANS,
    .columns = SW_BIT(SW_DURATION) | SW_BIT(SW_NAME) | SW_BIT(SW_SPAN_DEPTH) | SW_BIT(SW_SPAN_CPU) |
               SW_BIT(SW_SPAN_ALLOCATED) | SW_BIT(SW_SPAN_SELF_WALL) | SW_BIT(SW_SPAN_SELF_CPU) |
               SW_BIT(SW_SPAN_SELF_ALLOCATED) | SW_BIT(SW_SPAN_FLAGS) | SW_BIT(SW_SPAN_LANE),
    .other_tables = SW_BIT(SW_TABLE_TRACKS),
    .stats_size = sizeof(sw_span_stats),
    .add = add,
    .merge = merge,
    .finish = finish,
    .release = release,
    .weight = weight,
};
