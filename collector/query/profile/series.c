/* Each upload's untimed samples are first added up by group. Then each sum is placed: an amount counts in the step of
 * the upload's start and is spread for the rate, and a level is weighted by its hold in each step. */
#include "query/profile/series.h"

#include "query/profile/function_match.h"
#include "query/profile/samples.h"

#define CHOSEN_STEPS_MAX 300

typedef struct {
    size_t group;
    size_t label_group;
} group_pair;

typedef struct {
    const sw_series_spec *spec;
    sw_sample_reader reader;
    sw_function_match function;
    sw_grouping grouping;
    sw_series_points points;

    sw_range extent;         /* of the data, for choosing a step */
    int64_t longest_blur_ns; /* the longest time that one untimed upload stands for */

    int64_t upload_serial;
    SW_VEC(sw_sum) sums; /* of the upload, by group */
    SW_VEC(size_t) summed_groups;

    /* A group of levels has data whenever a series with its labels has, whatever attributes the samples had then. */
    sw_grouping label_grouping;
    sw_intervals holds;   /* by label group */
    sw_key_set pairs;     /* group_pair */
    sw_intervals covered; /* by group */
} series_job;

/* The time over which an upload's untimed amounts built up. */
static sw_range blur_of(const sw_upload *upload)
{
    if (upload->accrued_ns)
        return (sw_range){upload->start_ns - upload->accrued_ns, upload->start_ns};
    return (sw_range){upload->start_ns, upload->start_ns + upload->duration_ns};
}

static sw_status measure_upload(void *context, sw_visit *visit, sw_error *error)
{
    (void)error;
    series_job *job = context;
    const sw_upload *upload = visit->upload;
    sw_range extent = {sw_upload_first_ns(upload), sw_upload_last_ns(upload) + 1};
    int64_t blur_ns = upload->flags & SW_UPLOAD_TIMED_SAMPLES ? 0 : SW_MAX(sw_range_length(blur_of(upload)), SW_SECOND);
    if (job->reader.kind == SW_KIND_LEVEL) {
        extent = job->reader.hold;
        blur_ns = SW_SECOND;
    }
    job->extent.from_ns = SW_MIN(job->extent.from_ns, extent.from_ns);
    job->extent.until_ns = SW_MAX(job->extent.until_ns, extent.until_ns);
    job->longest_blur_ns = SW_MAX(job->longest_blur_ns, blur_ns);
    return SW_OK;
}

/* The shortest round step that gives a chart's worth of points, and is not much finer than the uploads are. */
static sw_status choose_step(series_job *job, sw_scan *scan, sw_error *error)
{
    static const int64_t steps[] = {10 * SW_MILLISECOND,
                                    100 * SW_MILLISECOND,
                                    SW_SECOND,
                                    5 * SW_SECOND,
                                    10 * SW_SECOND,
                                    15 * SW_SECOND,
                                    30 * SW_SECOND,
                                    SW_MINUTE,
                                    2 * SW_MINUTE,
                                    5 * SW_MINUTE,
                                    10 * SW_MINUTE,
                                    30 * SW_MINUTE,
                                    SW_HOUR,
                                    3 * SW_HOUR,
                                    6 * SW_HOUR,
                                    12 * SW_HOUR,
                                    SW_DAY,
                                    7 * SW_DAY,
                                    30 * SW_DAY,
                                    365 * SW_DAY};
    job->extent = (sw_range){INT64_MAX, INT64_MIN};
    sw_pass pass = {.context = job, .every_series = true, .uncounted = true, .upload = measure_upload};
    SW_TRY(sw_sample_reader_run(&job->reader, scan, &pass, error));

    int64_t length_ns = sw_range_length(sw_range_clip(job->extent, job->points.range));
    int64_t blur_ns = length_ns ? SW_MIN(job->longest_blur_ns, SW_MINUTE) : SW_MINUTE;
    int64_t least_ns = SW_MAX(length_ns / CHOSEN_STEPS_MAX, blur_ns - blur_ns / 8);
    size_t choice = 0;
    while (choice + 1 < SW_COUNT(steps) && steps[choice] < least_ns)
        choice++;
    job->points.step_ns = steps[choice];
    return SW_OK;
}

static sw_status add_to_sum(series_job *job, size_t group, sw_sum value, sw_error *error)
{
    if (!SW_VEC_EXTEND(&job->sums, group + 1) ||
        (job->sums.items[group] == 0 && !SW_VEC_PUSH(&job->summed_groups, group)))
        return SW_FAIL_MEMORY(error);
    job->sums.items[group] += value;
    return SW_OK;
}

static void count_upload(const series_job *job, sw_series_point *point)
{
    point->uploads += point->last_upload != job->upload_serial;
    point->last_upload = job->upload_serial;
}

static sw_status add_instant(series_job *job, size_t group, int64_t time_ns, sw_sum value, sw_error *error)
{
    sw_series_point *point = NULL;
    SW_TRY(sw_series_points_at(&job->points, group, time_ns, &point, error));
    point->value += value;
    point->instant += value;
    count_upload(job, point);
    return SW_OK;
}

/* Sets `*in_range` if a sample counts in the range. */
static sw_status add_rows(series_job *job, sw_visit *visit, const sw_rows *rows, bool *in_range, sw_error *error)
{
    const int64_t *values = sw_sample_reader_values(&job->reader, rows->table);
    const int64_t *times = job->reader.kind == SW_KIND_LEVEL ? NULL : rows->table->columns[SW_TIME];
    bool by_function = job->spec->function.size > 0;
    bool per_row = sw_grouping_varies(&job->grouping, visit);
    if (by_function)
        SW_TRY(sw_function_match_prepare(&job->function, visit, error));

    size_t group = SW_NO_KEY;
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        bool timed = times && times[row] != SW_ABSENT;
        int64_t time_ns = visit->upload->start_ns + (timed ? times[row] : 0);
        bool counts = sw_range_holds(job->points.range, time_ns);
        *in_range |= counts;
        int64_t value = values ? sw_or_zero(values[row]) : 0;
        if (value == 0 || (timed && !counts) ||
            (by_function && !sw_function_match_test(&job->function, sw_table_ref(rows->table, SW_SAMPLE_STACK, row))))
            continue;
        if (per_row || group == SW_NO_KEY)
            SW_TRY(sw_grouping_find(&job->grouping, visit, rows, row, &group, error));
        SW_TRY(timed ? add_instant(job, group, time_ns, value, error) : add_to_sum(job, group, value, error));
    }
    return job->function.scratch.failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

/* Leaves the upload's untimed samples in `sums`, and its timed ones in the points. */
static sw_status add_samples(series_job *job, sw_visit *visit, sw_error *error)
{
    const sw_series_spec *spec = job->spec;
    const int64_t *totals = visit->block->totals[job->reader.type];
    bool timed = visit->upload->flags & SW_UPLOAD_TIMED_SAMPLES;
    if (totals && totals[visit->position] != SW_ABSENT && !timed && !visit->residual && !spec->filter &&
        !spec->function.size && !sw_grouping_varies(&job->grouping, visit)) {
        size_t group = 0;
        if (totals[visit->position] == 0)
            return SW_OK;
        SW_TRY(sw_grouping_find(&job->grouping, visit, NULL, 0, &group, error));
        return add_to_sum(job, group, totals[visit->position], error);
    }

    uint32_t columns = SW_BIT(SW_TIME) | sw_grouping_columns(&job->grouping, SW_TABLE_SAMPLES) |
                       (spec->function.size ? SW_BIT(SW_SAMPLE_STACK) : 0);
    bool counts = visit->counts;
    sw_rows rows;
    SW_TRY(sw_sample_reader_select(&job->reader, visit, columns, &rows, error));
    if (rows.count)
        SW_TRY(add_rows(job, visit, &rows, &counts, error));
    /* Amounts from outside the range are read for the rate alone, and their uploads are not part of the answer. */
    if (job->reader.kind == SW_KIND_AMOUNT)
        visit->counts = counts;
    return SW_OK;
}

static sw_status place_amount(series_job *job, const sw_visit *visit, size_t group, sw_sum sum, sw_error *error)
{
    int64_t start_ns = visit->upload->start_ns;
    sw_range blur = blur_of(visit->upload);
    sw_range rest = sw_range_clip(blur, job->points.range);
    sw_series_point *point = NULL;
    if (sw_range_holds(job->points.range, start_ns)) {
        SW_TRY(sw_series_points_at(&job->points, group, start_ns, &point, error));
        point->value += sum;
        point->instant += sw_range_length(blur) ? 0 : sum;
        count_upload(job, point);
    }
    if (sw_range_length(rest))
        SW_TRY(sw_type_search_note(&job->reader.search, visit, job->reader.type, error));
    for (int64_t overlap_ns = 0; sw_range_length(rest);) {
        SW_TRY(sw_series_points_next(&job->points, group, &rest, &point, &overlap_ns, error));
        point->spread += (long double)sum * overlap_ns / sw_range_length(blur);
    }
    return SW_OK;
}

static sw_status place_level(series_job *job, group_pair pair, sw_sum sum, sw_error *error)
{
    if (sw_key_set_add(&job->pairs, sw_slice_of(&pair, sizeof pair)) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    sw_series_point *point = NULL;
    int64_t overlap_ns = 0;
    for (sw_range rest = job->reader.hold; sum && sw_range_length(rest);) {
        SW_TRY(sw_series_points_next(&job->points, pair.group, &rest, &point, &overlap_ns, error));
        point->value += sum * overlap_ns;
    }
    return SW_OK;
}

/* An upload in which nothing was measured still says that the value was 0, which differs from no data. */
static sw_status mark_present(series_job *job, sw_visit *visit, size_t label_group, sw_error *error)
{
    size_t group = 0;
    if (!visit->counts || !sw_grouping_is_by_labels(&job->grouping, visit))
        return SW_OK;
    SW_TRY(sw_grouping_find(&job->grouping, visit, NULL, 0, &group, error));
    if (job->reader.kind == SW_KIND_LEVEL)
        return place_level(job, (group_pair){group, label_group}, 0, error);
    if (sw_range_holds(job->points.range, visit->upload->start_ns)) {
        sw_series_point *point = NULL;
        SW_TRY(sw_series_points_at(&job->points, group, visit->upload->start_ns, &point, error));
        count_upload(job, point);
    }
    return SW_OK;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    series_job *job = context;
    bool is_level = job->reader.kind == SW_KIND_LEVEL;
    size_t label_group = 0;
    job->upload_serial++;
    if (is_level) {
        SW_TRY(sw_grouping_find(&job->label_grouping, visit, NULL, 0, &label_group, error));
        if (!SW_VEC_PUSH(&job->holds, (sw_interval){.owner = label_group, .range = job->reader.hold}))
            return SW_FAIL_MEMORY(error);
    }

    sw_status status = add_samples(job, visit, error);
    while (job->summed_groups.count > 0) {
        size_t group = job->summed_groups.items[--job->summed_groups.count];
        sw_sum sum = job->sums.items[group];
        job->sums.items[group] = 0;
        if (status == SW_OK && sum != 0)
            status = is_level ? place_level(job, (group_pair){group, label_group}, sum, error)
                              : place_amount(job, visit, group, sum, error);
    }
    return status == SW_OK ? mark_present(job, visit, label_group, error) : status;
}

/* Gives each point of levels the time within its step for which its group has data. */
static sw_status cover_levels(series_job *job, sw_error *error)
{
    sw_intervals *covered = &job->covered;
    const sw_intervals *holds = &job->holds;
    sw_intervals_merge(&job->holds);
    for (size_t i = 0; i < job->pairs.keys.count; i++) {
        group_pair pair;
        memcpy(&pair, job->pairs.keys.items[i].data, sizeof pair);
        size_t at = sw_intervals_find(holds, pair.label_group);
        for (; at < holds->count && holds->items[at].owner == pair.label_group; at++) {
            if (!SW_VEC_PUSH(covered, (sw_interval){.owner = pair.group, .range = holds->items[at].range}))
                return SW_FAIL_MEMORY(error);
        }
    }
    sw_intervals_merge(covered);
    for (size_t i = 0; i < covered->count; i++) {
        sw_series_point *point = NULL;
        int64_t overlap_ns = 0;
        for (sw_range rest = covered->items[i].range; sw_range_length(rest); point->covered_ns += overlap_ns)
            SW_TRY(sw_series_points_next(&job->points, covered->items[i].owner, &rest, &point, &overlap_ns, error));
    }
    return SW_OK;
}

static sw_status run(series_job *job, sw_scan *scan, sw_series *series, sw_error *error)
{
    SW_TRY(sw_sample_reader_prepare(&job->reader, scan, error));
    if (job->points.step_ns == 0)
        SW_TRY(choose_step(job, scan, error));
    sw_pass pass = {.context = job, .whole_uploads = true, .upload = add_upload};
    SW_TRY(sw_sample_reader_run(&job->reader, scan, &pass, error));
    SW_TRY(sw_type_search_settle(&job->reader.search, &series->type, error));
    SW_TRY(cover_levels(job, error));
    if (!sw_series_points_finish(&job->points, &job->grouping, series->type.kind, &series->runs))
        return SW_FAIL_MEMORY(error);
    series->count = series->runs.count;
    if (job->spec->limit)
        series->runs.count = SW_MIN(series->count, job->spec->limit);
    return SW_OK;
}

sw_status sw_series_build(sw_scan *scan, const sw_series_spec *spec, sw_series *series, sw_error *error)
{
    series_job job = {
        .spec = spec,
        .reader = {.search.text = spec->type, .filter = spec->filter},
        .function = {.name = spec->function, .self = spec->self},
        .points = {.range = sw_scan_selection(scan)->range, .step_ns = spec->step_ns, .phase_ns = spec->phase_ns}};
    sw_grouping_init(&job.grouping, &spec->group_by);
    sw_grouping_init(&job.label_grouping, &spec->group_by);
    sw_status status = run(&job, scan, series, error);
    series->points = job.points;
    series->grouping = job.grouping;
    series->search = job.reader.search;
    job.reader.search = (sw_type_search){0};
    sw_sample_reader_free(&job.reader);
    sw_function_match_free(&job.function);
    sw_grouping_free(&job.label_grouping);
    SW_VEC_FREE(&job.sums);
    SW_VEC_FREE(&job.summed_groups);
    SW_VEC_FREE(&job.holds);
    SW_VEC_FREE(&job.covered);
    sw_key_set_free(&job.pairs);
    return status;
}

void sw_series_free(sw_series *series)
{
    sw_series_points_free(&series->points);
    SW_VEC_FREE(&series->runs);
    sw_type_search_free(&series->search);
    sw_grouping_free(&series->grouping);
}
