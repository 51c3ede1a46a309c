#include "query/timeline/point_stats.h"

#include <math.h>

#define POINT_COLUMNS (SW_BIT(SW_NAME) | SW_BIT(SW_POINT_KIND))

static uint32_t point_name(sw_row_source *source, size_t row)
{
    return sw_row_source_string(source, sw_table_ref(source->tables[SW_TABLE_POINTS], SW_NAME, row));
}

static bool add_counters(void *context, sw_row_source *source, const uint32_t *rows, size_t count)
{
    sw_counter_stats *stats = context;
    const sw_table *points = source->tables[SW_TABLE_POINTS];
    for (size_t i = 0; i < count; i++) {
        int64_t amount = sw_table_number(points, SW_POINT_AMOUNT, rows[i]);
        if (sw_table_ref(points, SW_POINT_KIND, rows[i]) != SW_POINT_IS_COUNTER || amount == SW_ABSENT)
            continue;
        sw_share *share = sw_row_source_share(source, &stats->names, point_name(source, rows[i]), 0);
        if (!share)
            return false;
        sw_measure_add(&share->all, amount);
        stats->count++;
    }
    return !source->failed;
}

static bool finish_counters(void *context)
{
    sw_shares_rank_by_sum(&((sw_counter_stats *)context)->names);
    return true;
}

static bool counter_name_at(const void *context, size_t position, sw_slice *name)
{
    const sw_counter_stats *stats = context;
    if (position < stats->names.count)
        *name = stats->names.items[position].name;
    return position < stats->names.count;
}

const sw_aggregator sw_counter_aggregator = {
    .table = SW_TABLE_POINTS,
    .point_kinds = SW_BIT(SW_POINT_IS_COUNTER),
    .columns = POINT_COLUMNS | SW_BIT(SW_POINT_AMOUNT),
    .stats_size = sizeof(sw_counter_stats),
    .add = add_counters,
    .merge = sw_name_counts_merge,
    .finish = finish_counters,
    .release = sw_name_counts_release,
    .weight = sw_name_counts_weight,
    .name_at = counter_name_at,
};

/* Made from what the track is, since the batches of one process may number their tracks differently. */
static uint32_t origin_of(sw_row_source *source, sw_id track)
{
    const sw_table *tracks = source->tables[SW_TABLE_TRACKS];
    if (!SW_VEC_EXTEND(&source->track_origins, tracks->rows + 1)) {
        source->failed = true;
        return 0;
    }
    uint32_t *known = &source->track_origins.items[track];
    if (*known)
        return *known;
    sw_buffer *key = &source->scratch;
    sw_buffer_clear(key);
    sw_buffer_put_sized(key, source->series);
    if (track) {
        sw_buffer_put_signed(key, sw_table_number(tracks, SW_TRACK_PROCESS_ID, track - 1));
        sw_buffer_put_signed(key, sw_table_number(tracks, SW_TRACK_THREAD_ID, track - 1));
        sw_buffer_put(key, sw_symbols_string(source->symbols, sw_table_ref(tracks, SW_NAME, track - 1)));
    }
    source->failed |= key->failed;
    *known = sw_row_source_intern(source, sw_buffer_slice(key));
    return *known;
}

static void merge_readings(sw_gauge_totals *into, const sw_gauge_totals *from)
{
    into->name = from->name;
    into->min = into->count ? SW_MIN(into->min, from->min) : from->min;
    into->max = into->count ? SW_MAX(into->max, from->max) : from->max;
    into->count += from->count;
    into->sum += from->sum;
}

bool sw_gauge_read(sw_row_source *source, uint32_t row, uint32_t *origin, sw_gauge_totals *readings)
{
    const sw_table *points = source->tables[SW_TABLE_POINTS];
    int64_t cell = sw_table_number(points, SW_POINT_LEVEL, row);
    double level = sw_cell_to_real(cell);
    if (sw_table_ref(points, SW_POINT_KIND, row) != SW_POINT_IS_GAUGE || cell == SW_ABSENT || !isfinite(level))
        return false;
    *origin = origin_of(source, sw_table_ref(points, SW_TRACK, row));
    /* One point may stand for a run of equal readings. */
    int64_t count = SW_MIN(SW_MAX(sw_table_number(points, SW_POINT_AMOUNT, row), 1), INT32_MAX);
    *readings = (sw_gauge_totals){.name = sw_row_source_text(source, point_name(source, row)),
                                  .count = count,
                                  .sum = (long double)level * (long double)count,
                                  .min = level,
                                  .max = level};
    return true;
}

static bool add_gauges(void *context, sw_row_source *source, const uint32_t *rows, size_t count)
{
    sw_gauge_stats *stats = context;
    for (size_t i = 0; i < count; i++) {
        uint32_t origin = 0;
        sw_gauge_totals readings;
        if (!sw_gauge_read(source, rows[i], &origin, &readings))
            continue;
        uint64_t key = sw_keyed_table_pair(point_name(source, rows[i]), origin);
        sw_gauge_totals *totals = SW_KEYED_TABLE_AT(&stats->origins, key);
        if (!totals)
            return false;
        merge_readings(totals, &readings);
        stats->count += readings.count;
    }
    return !source->failed;
}

static bool merge_gauges(void *target, const void *other)
{
    sw_gauge_stats *into = target;
    const sw_gauge_stats *from = other;
    into->count += from->count;
    for (size_t i = 0; i < from->origins.count; i++) {
        sw_gauge_totals *totals = SW_KEYED_TABLE_AT(&into->origins, from->origins.index.keys.items[i]);
        if (!totals)
            return false;
        merge_readings(totals, &from->origins.items[i]);
    }
    return true;
}

static int compare_gauges(const void *a, const void *b)
{
    return sw_slice_compare(((const sw_gauge_totals *)a)->name, ((const sw_gauge_totals *)b)->name);
}

static bool finish_gauges(void *context)
{
    sw_gauge_stats *stats = context;
    for (size_t i = 0; i < stats->origins.count; i++) {
        const sw_gauge_totals *origin = &stats->origins.items[i];
        sw_gauge_totals *totals = SW_KEYED_TABLE_AT(&stats->names, stats->origins.index.keys.items[i] >> 32);
        if (!totals)
            return false;
        merge_readings(totals, origin);
        totals->origin_count++;
        totals->level += origin->sum / (long double)origin->count;
    }
    SW_VEC_SORT(&stats->names, compare_gauges);
    return true;
}

static void release_gauges(void *context)
{
    sw_gauge_stats *stats = context;
    SW_KEYED_TABLE_FREE(&stats->origins);
    SW_KEYED_TABLE_FREE(&stats->names);
}

static sw_sum gauge_weight(const void *stats)
{
    return ((const sw_gauge_stats *)stats)->count;
}

static bool gauge_name_at(const void *context, size_t position, sw_slice *name)
{
    const sw_gauge_stats *stats = context;
    if (position < stats->names.count)
        *name = stats->names.items[position].name;
    return position < stats->names.count;
}

const sw_aggregator sw_gauge_aggregator = {
    .table = SW_TABLE_POINTS,
    .point_kinds = SW_BIT(SW_POINT_IS_GAUGE),
    .columns = POINT_COLUMNS | SW_BIT(SW_TRACK) | SW_BIT(SW_POINT_LEVEL) | SW_BIT(SW_POINT_AMOUNT),
    .other_tables = SW_BIT(SW_TABLE_TRACKS),
    .stats_size = sizeof(sw_gauge_stats),
    .add = add_gauges,
    .merge = merge_gauges,
    .finish = finish_gauges,
    .release = release_gauges,
    .weight = gauge_weight,
    .name_at = gauge_name_at,
};

static bool add_marks(void *context, sw_row_source *source, const uint32_t *rows, size_t count)
{
    static const char *const kinds[SW_POINT_IS_SESSION + 1] = {
        [SW_POINT_IS_MARK] = "mark", [SW_POINT_IS_INPUT] = "input", [SW_POINT_IS_NOTE] = "note"};
    sw_mark_stats *stats = context;
    const sw_table *points = source->tables[SW_TABLE_POINTS];
    for (size_t i = 0; i < count; i++) {
        sw_id kind = sw_table_ref(points, SW_POINT_KIND, rows[i]);
        if (!kinds[kind])
            continue;
        uint32_t name = point_name(source, rows[i]);
        sw_share *share = SW_KEYED_TABLE_AT(&stats->names, sw_keyed_table_pair(name, kind));
        if (!share)
            return false;
        if (share->all.count == 0) {
            share->name = sw_row_source_text(source, name);
            share->detail = sw_text(kinds[kind]);
        }
        int64_t amount = sw_table_number(points, SW_POINT_AMOUNT, rows[i]);
        sw_measure_add(&share->all, amount == SW_ABSENT ? 1 : amount);
        sw_measure_add(&share->notable, sw_table_number(points, SW_DURATION, rows[i]));
        stats->count++;
    }
    return !source->failed;
}

const sw_aggregator sw_mark_aggregator = {
    .table = SW_TABLE_POINTS,
    .point_kinds = SW_BIT(SW_POINT_IS_MARK) | SW_BIT(SW_POINT_IS_INPUT) | SW_BIT(SW_POINT_IS_NOTE),
    .columns = POINT_COLUMNS | SW_BIT(SW_DURATION) | SW_BIT(SW_POINT_AMOUNT),
    .stats_size = sizeof(sw_mark_stats),
    .add = add_marks,
    .merge = sw_name_counts_merge,
    .finish = sw_name_counts_rank,
    .release = sw_name_counts_release,
    .weight = sw_name_counts_weight,
};
