#include "query/timeline/timeline.h"

#include <stdlib.h>

#include "base/clock.h"

#define USUAL_STEPS_MAX 240
#define RETRY_STEP_FACTOR 3
#define RUN_ROWS_MAX 256

/* Rows of one group and step that wait to be added together. Groups such as threads take turns from row to row. */
typedef struct sw_pending_rows {
    int64_t step_start_ns;
    bool is_open;
    size_t count;
    uint32_t rows[RUN_ROWS_MAX];
} run;

typedef struct {
    int64_t first_ns;
    int64_t last_ns;
    int64_t longest_ns;
    int64_t upload_count;
    uint64_t first_series;
    bool several_series;
} extent;

static sw_status widen_extent(void *context, sw_visit *visit, sw_error *error)
{
    (void)error;
    extent *seen = context;
    uint64_t series = sw_checksum(visit->labels);
    if (seen->upload_count++ == 0)
        seen->first_series = series;
    seen->several_series |= series != seen->first_series;
    seen->first_ns = SW_MIN(seen->first_ns, SW_MAX(sw_upload_first_ns(visit->upload), visit->range.from_ns));
    seen->last_ns = SW_MAX(seen->last_ns, SW_MIN(sw_upload_last_ns(visit->upload), visit->range.until_ns));
    seen->longest_ns = SW_MAX(seen->longest_ns, visit->upload->duration_ns);
    return SW_OK;
}

/* A round step that cuts the time which the selection's rows span into at most `steps_max`. For gauges of several
 * series it is also long enough, up to a minute, for each series to have an upload in every step. */
static sw_status choose_step(sw_scan *scan, const sw_aggregator *aggregator, size_t steps_max, int64_t *step_ns,
                             sw_error *error)
{
    static const int64_t round_steps_ms[] = {1,      2,      5,      10,      20,      50,       100,      200,
                                             500,    1000,   2000,   5000,    10000,   15000,    30000,    60000,
                                             120000, 300000, 600000, 1800000, 3600000, 10800000, 21600000, 43200000};
    extent seen = {.first_ns = INT64_MAX, .last_ns = INT64_MIN};
    sw_pass pass = {.context = &seen, .tables = SW_BIT(aggregator->table), .uncounted = true, .upload = widen_extent};
    SW_TRY(sw_scan_run(scan, &pass, error));

    int64_t least_ns = seen.upload_count ? (int64_t)(((sw_sum)seen.last_ns - seen.first_ns) / steps_max) : SW_SECOND;
    if (seen.several_series && aggregator->point_kinds == SW_BIT(SW_POINT_IS_GAUGE))
        least_ns = SW_MAX(least_ns, SW_MIN(seen.longest_ns, SW_MINUTE));
    *step_ns = (least_ns / SW_DAY + 1) * SW_DAY;
    for (size_t i = SW_COUNT(round_steps_ms); i > 0 && round_steps_ms[i - 1] * SW_MILLISECOND >= least_ns; i--)
        *step_ns = round_steps_ms[i - 1] * SW_MILLISECOND;
    return SW_OK;
}

static void *new_stats(sw_timeline *timeline)
{
    void *stats = sw_arena_alloc(&timeline->arena, 1, timeline->spec.aggregator->stats_size);
    if (stats && timeline->spec.aggregator == &sw_span_aggregator)
        ((sw_span_stats *)stats)->order = timeline->spec.span_order;
    return stats;
}

static sw_timeline_group new_group(sw_timeline *timeline, size_t number)
{
    return (sw_timeline_group){
        .labels = timeline->grouping.groups.keys.items[number], .stats = new_stats(timeline), .number = number};
}

static void *group_stats(sw_timeline *timeline, size_t group)
{
    if (timeline->spec.by.count == 0)
        return timeline->total;
    if (!SW_VEC_EXTEND(&timeline->groups, group + 1))
        return NULL;
    if (!timeline->groups.items[group].stats)
        timeline->groups.items[group] = new_group(timeline, group);
    return timeline->groups.items[group].stats;
}

static void *step_stats(sw_timeline *timeline, size_t group, int64_t start_ns)
{
    /* A step is a millisecond at least, which leaves room in the key for the group. */
    _Static_assert(SW_GROUPS_MAX < SW_MILLISECOND, "a step's start plus a group's number is unique");
    sw_timeline_step *step = SW_KEYED_TABLE_AT(&timeline->steps, (uint64_t)start_ns + group);
    if (step && !step->group.stats)
        *step = (sw_timeline_step){.group = new_group(timeline, group), .time_ns = start_ns};
    return step ? step->group.stats : NULL;
}

static bool add_run(sw_timeline *timeline, const run *pending, void *stats, bool totals_only)
{
    timeline->source.totals_only = totals_only;
    return stats && timeline->spec.aggregator->add(stats, &timeline->source, pending->rows, pending->count);
}

static sw_status flush_run(sw_timeline *timeline, size_t group, sw_error *error)
{
    run *pending = &timeline->runs.items[group];
    bool added = pending->count == 0 ||
                 (add_run(timeline, pending, group_stats(timeline, group), false) &&
                  (!timeline->spec.step_ns ||
                   add_run(timeline, pending, step_stats(timeline, group, pending->step_start_ns), true)));
    pending->count = 0;
    if (timeline->steps.count > SW_TIMELINE_STEPS_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the series have more than %d points: use a longer step, or fewer groups",
                       SW_TIMELINE_STEPS_MAX);
    return added ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status queue_row(sw_timeline *timeline, size_t group, int64_t time_ns, size_t row, sw_error *error)
{
    if (!SW_VEC_EXTEND(&timeline->runs, group + 1))
        return SW_FAIL_MEMORY(error);
    run *pending = &timeline->runs.items[group];
    if (!pending->is_open && !SW_VEC_PUSH(&timeline->open_runs, group))
        return SW_FAIL_MEMORY(error);
    pending->is_open = true;

    int64_t step_ns = timeline->spec.step_ns;
    bool leaves_step = step_ns && (uint64_t)time_ns - (uint64_t)pending->step_start_ns >= (uint64_t)step_ns;
    if (leaves_step || pending->count == RUN_ROWS_MAX)
        SW_TRY(flush_run(timeline, group, error));
    if (leaves_step)
        pending->step_start_ns = sw_time_floor(time_ns, step_ns);
    pending->rows[pending->count++] = (uint32_t)row;
    return SW_OK;
}

static bool may_have_lost(const sw_visit *visit, sw_table_id table)
{
    const sw_losses *losses = &visit->upload->losses;
    sw_slice format = visit->layout->format;
    int64_t dropped = table == SW_TABLE_SPANS ? losses->dropped_spans : losses->dropped_other;
    /* Few formats have waits. The readers of these two skip none, but their producers may drop some. */
    if (table == SW_TABLE_WAITS && !sw_slice_is(format, "native") && !sw_slice_is(format, "contention"))
        return dropped && (sw_slice_is(format, "jfr") || sw_slice_is(format, "perfetto"));
    return dropped || losses->paused_ns || losses->skipped_records;
}

void sw_timeline_cover(sw_visit *visit, sw_table_id table)
{
    if (!(visit->upload->tables & SW_BIT(table)) && !may_have_lost(visit, table))
        visit->counts = false;
}

static sw_status queue_rows(sw_timeline *timeline, sw_visit *visit, const sw_rows *rows, sw_error *error)
{
    sw_row_source *source = &timeline->source;
    uint32_t kinds = timeline->spec.aggregator->point_kinds;
    uint32_t name = sw_row_source_intern(source, timeline->spec.name);
    bool per_row = sw_grouping_varies(&timeline->grouping, visit);
    size_t group = SIZE_MAX;
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        if ((kinds && !(kinds & SW_BIT(sw_table_ref(rows->table, SW_POINT_KIND, row)))) ||
            (name && sw_row_source_string(source, sw_table_ref(rows->table, SW_NAME, row)) != name))
            continue;
        bool asynchronous = sw_row_source_is_asynchronous(source, row);
        timeline->asynchronous_count += asynchronous;
        if (asynchronous != timeline->spec.asynchronous)
            continue;
        if (per_row || group == SIZE_MAX)
            SW_TRY(sw_grouping_find(&timeline->grouping, visit, rows, row, &group, error));
        SW_TRY(queue_row(timeline, group, sw_visit_time(visit, rows->table, row), row, error));
    }
    return source->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    sw_timeline *timeline = context;
    const sw_aggregator *aggregator = timeline->spec.aggregator;
    sw_timeline_cover(visit, aggregator->table);
    /* Some clients send their samples apart from their spans. */
    bool has_times = visit->upload->flags & SW_UPLOAD_TIMED_SAMPLES;
    if (has_times)
        timeline->sampled_service = visit->partition;
    timeline->source.is_sampled = has_times || (!(visit->upload->tables & SW_BIT(SW_TABLE_SAMPLES)) &&
                                                timeline->sampled_service == visit->partition);
    sw_rows rows;
    SW_TRY(sw_row_source_visit(&timeline->source, aggregator, visit,
                               sw_grouping_columns(&timeline->grouping, aggregator->table), &rows, error));
    sw_status status = rows.count ? queue_rows(timeline, visit, &rows, error) : SW_OK;
    /* Even after a failure, since the pass goes on past a damaged chunk. */
    while (timeline->open_runs.count) {
        size_t group = timeline->open_runs.items[--timeline->open_runs.count];
        if (status == SW_OK)
            status = flush_run(timeline, group, error);
        timeline->runs.items[group].count = 0;
        timeline->runs.items[group].is_open = false;
    }
    return status;
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const sw_timeline_group *a = left;
    const sw_timeline_group *b = right;
    const sw_aggregator *aggregator = ((const sw_timeline *)context)->spec.aggregator;
    int order = SW_ORDER(aggregator->weight(b->stats), aggregator->weight(a->stats));
    return order ? order : sw_labels_compare(a->labels, b->labels);
}

/* Merges the groups into the total, and ranks them. */
static bool finish_groups(sw_timeline *timeline)
{
    const sw_aggregator *aggregator = timeline->spec.aggregator;
    for (size_t group = 0; timeline->spec.by.count && group < timeline->grouping.groups.keys.count; group++) {
        void *stats = group_stats(timeline, group);
        if (!stats || !aggregator->merge(timeline->total, stats) || !aggregator->finish(stats))
            return false;
    }
    if (timeline->groups.count)
        qsort_r(timeline->groups.items, timeline->groups.count, sizeof(sw_timeline_group), compare_groups, timeline);
    return aggregator->finish(timeline->total);
}

/* Finishes a step, and makes its point, or one for each of its names that has a series. */
static bool add_points(sw_timeline *timeline, const sw_timeline_step *step, size_t group_rank)
{
    const sw_aggregator *aggregator = timeline->spec.aggregator;
    sw_timeline_point point = {.group_rank = group_rank, .step = step};
    if (!aggregator->finish(step->group.stats))
        return false;
    if (!aggregator->name_at)
        return SW_VEC_PUSH(&timeline->points, point);
    for (sw_slice name; aggregator->name_at(step->group.stats, point.position, &name); point.position++) {
        point.name_rank = sw_key_set_find(&timeline->series_names, name);
        if (point.name_rank != SW_NO_KEY && !SW_VEC_PUSH(&timeline->points, point))
            return false;
    }
    return true;
}

static int compare_points(const void *left, const void *right)
{
    const sw_timeline_point *a = left;
    const sw_timeline_point *b = right;
    if (a->name_rank != b->name_rank)
        return SW_ORDER(a->name_rank, b->name_rank);
    if (a->group_rank != b->group_rank)
        return SW_ORDER(a->group_rank, b->group_rank);
    return SW_ORDER(a->step->time_ns, b->step->time_ns);
}

static bool finish_series(sw_timeline *timeline)
{
    const sw_aggregator *aggregator = timeline->spec.aggregator;
    size_t limit = aggregator->name_at ? timeline->spec.limit : 0;
    sw_slice name;
    for (size_t i = 0; i < limit && aggregator->name_at(timeline->total, i, &name); i++) {
        if (sw_key_set_add(&timeline->series_names, name) == SW_NO_KEY)
            return false;
    }
    size_t *ranks = sw_alloc(timeline->groups.count + 1, sizeof *ranks);
    bool good = ranks != NULL;
    for (size_t i = 0; good && i < timeline->groups.count; i++)
        ranks[timeline->groups.items[i].number] = i;
    for (size_t i = 0; good && i < timeline->steps.count; i++)
        good = add_points(timeline, &timeline->steps.items[i], ranks[timeline->steps.items[i].group.number]);
    sw_free(ranks);
    SW_VEC_SORT(&timeline->points, compare_points);
    return good;
}

static bool has_automatic_step(const sw_timeline_spec *spec)
{
    return spec->automatic_step || (spec->aggregator->name_at && !spec->step_ns);
}

static sw_status run_with_steps(sw_timeline *timeline, sw_scan *scan, const sw_timeline_spec *spec, size_t steps_max,
                                sw_error *error)
{
    *timeline = (sw_timeline){.spec = *spec, .source.lists_uncaused = spec->uncaused};
    sw_grouping_init(&timeline->grouping, &timeline->spec.by);
    if (has_automatic_step(spec))
        SW_TRY(choose_step(scan, spec->aggregator, steps_max, &timeline->spec.step_ns, error));
    timeline->total = new_stats(timeline);
    if (!timeline->total)
        return SW_FAIL_MEMORY(error);
    uint32_t tables = spec->only_with_rows ? SW_BIT(spec->aggregator->table) : 0;
    SW_TRY(sw_scan_run(scan, &(sw_pass){.context = timeline, .tables = tables, .upload = add_upload}, error));
    return finish_groups(timeline) && finish_series(timeline) ? SW_OK : SW_FAIL_MEMORY(error);
}

/* The groups are known only once the rows are read, so an automatic step that makes too many points is tried again. */
sw_status sw_timeline_run(sw_timeline *timeline, sw_scan *scan, const sw_timeline_spec *spec, sw_error *error)
{
    sw_coverage *coverage = sw_scan_coverage(scan);
    sw_coverage before = *coverage;
    for (size_t steps_max = USUAL_STEPS_MAX;; steps_max /= RETRY_STEP_FACTOR) {
        sw_status status = run_with_steps(timeline, scan, spec, steps_max, error);
        if (timeline->steps.count <= SW_TIMELINE_STEPS_MAX || !has_automatic_step(spec) ||
            steps_max < RETRY_STEP_FACTOR)
            return status;
        sw_timeline_free(timeline);
        before.unreadable = coverage->unreadable;
        *coverage = before;
    }
}

static void release(const sw_timeline *timeline, void *stats)
{
    if (stats)
        timeline->spec.aggregator->release(stats);
}

void sw_timeline_free(sw_timeline *timeline)
{
    release(timeline, timeline->total);
    for (size_t i = 0; i < timeline->groups.count; i++)
        release(timeline, timeline->groups.items[i].stats);
    for (size_t i = 0; i < timeline->steps.count; i++)
        release(timeline, timeline->steps.items[i].group.stats);
    SW_VEC_FREE(&timeline->groups);
    SW_VEC_FREE(&timeline->points);
    sw_key_set_free(&timeline->series_names);
    SW_KEYED_TABLE_FREE(&timeline->steps);
    SW_VEC_FREE(&timeline->runs);
    SW_VEC_FREE(&timeline->open_runs);
    sw_grouping_free(&timeline->grouping);
    sw_row_source_free(&timeline->source);
    sw_arena_free(&timeline->arena);
}
