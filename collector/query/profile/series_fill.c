/* Each upload's untimed samples are first added up by group. Then each sum is placed: an amount counts in the step of
 * the upload's start and is spread for the rate, and a level is weighted by its hold in each step. */
#include "query/profile/series_fill.h"

#include "query/profile/series_job.h"
#include "query/scan/edges.h"

typedef struct {
    size_t group;
    size_t label_group;
} group_pair;

static sw_status add_to_sum(sw_series_job *job, size_t group, sw_sum value, sw_error *error)
{
    if (!SW_VEC_EXTEND(&job->sums, group + 1) ||
        (job->sums.items[group] == 0 && !SW_VEC_PUSH(&job->summed_groups, group)))
        return SW_FAIL_MEMORY(error);
    job->sums.items[group] += value;
    return SW_OK;
}

static void count_upload(const sw_series_job *job, sw_series_point *point)
{
    point->uploads += point->last_upload != job->upload_serial;
    point->last_upload = job->upload_serial;
}

static sw_status add_instant(sw_series_job *job, size_t group, int64_t time_ns, sw_sum value, sw_error *error)
{
    sw_series_point *point = NULL;
    SW_TRY(sw_series_points_at(job->points, group, time_ns, &point, error));
    point->value += value;
    point->spread += value;
    count_upload(job, point);
    return SW_OK;
}

sw_sum sw_series_sum_rows(sw_series_job *job, const sw_rows *rows, const int64_t *values)
{
    const bool *passes = job->spec->function.size ? job->function.verdicts.passes : NULL;
    const int64_t *stacks = rows->count ? rows->table->columns[SW_SAMPLE_STACK] : NULL;
    sw_sum sum = 0;
    for (size_t i = 0; values && i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        bool kept = !passes || passes[stacks ? stacks[row] : 0];
        sum += sw_or_zero(values[row]) & -(int64_t)kept;
    }
    return sum;
}

/* Sets `*in_range` if a sample counts in the range. */
static sw_status add_rows(sw_series_job *job, sw_visit *visit, const sw_rows *rows, bool *in_range, sw_error *error)
{
    const int64_t *values = sw_sample_reader_values(job->reader, rows->table);
    const int64_t *times = job->reader->kind == SW_KIND_LEVEL ? NULL : rows->table->columns[SW_TIME];
    bool by_function = job->spec->function.size > 0;
    bool per_row = sw_grouping_varies(job->grouping, visit);
    if (by_function)
        SW_TRY(sw_function_match_prepare(&job->function, visit, error));

    size_t group = SW_NO_KEY;
    if (!times && !per_row) {
        *in_range |= sw_range_holds(job->points->range, visit->upload->start_ns);
        sw_sum sum = sw_series_sum_rows(job, rows, values);
        if (sum == 0)
            return SW_OK;
        SW_TRY(sw_grouping_find(job->grouping, visit, NULL, 0, &group, error));
        return add_to_sum(job, group, sum, error);
    }
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        bool timed = times && times[row] != SW_ABSENT;
        int64_t time_ns = visit->upload->start_ns + (timed ? times[row] : 0);
        bool counts = sw_range_holds(job->points->range, time_ns);
        *in_range |= counts;
        int64_t value = values ? sw_or_zero(values[row]) : 0;
        if (value == 0 || (timed && !counts) ||
            (by_function && !job->function.verdicts.passes[sw_table_ref(rows->table, SW_SAMPLE_STACK, row)]))
            continue;
        if (per_row || group == SW_NO_KEY)
            SW_TRY(sw_grouping_find(job->grouping, visit, rows, row, &group, error));
        SW_TRY(timed ? add_instant(job, group, time_ns, value, error) : add_to_sum(job, group, value, error));
    }
    return SW_OK;
}

/* Leaves the upload's untimed samples in `sums`, and its timed ones in the points. */
static sw_status add_samples(sw_series_job *job, sw_visit *visit, const sw_series_memo *memo, sw_error *error)
{
    const sw_series_spec *spec = job->spec;
    if (!visit->block->totals[job->reader->type] && sw_series_takes_every_stack(spec))
        SW_TRY(sw_segment_add_totals(visit->segment, (size_t)job->reader->type, error));
    const int64_t *totals = visit->block->totals[job->reader->type];
    bool timed = visit->upload->flags & SW_UPLOAD_TIMED_SAMPLES;
    if (totals && totals[visit->position] != SW_ABSENT && !timed && !visit->residual &&
        sw_series_takes_every_stack(spec) && (memo->is_labelled || !sw_grouping_varies(job->grouping, visit))) {
        size_t group = memo->group;
        if (totals[visit->position] == 0)
            return SW_OK;
        if (!memo->is_labelled)
            SW_TRY(sw_grouping_find(job->grouping, visit, NULL, 0, &group, error));
        return add_to_sum(job, group, totals[visit->position], error);
    }

    uint32_t columns = SW_BIT(SW_TIME) | sw_grouping_columns(job->grouping, SW_TABLE_SAMPLES) |
                       (spec->function.size ? SW_BIT(SW_SAMPLE_STACK) : 0);
    bool counts = visit->counts;
    sw_rows rows;
    SW_TRY(sw_sample_reader_select(job->reader, visit, columns, &rows, error));
    if (rows.count)
        SW_TRY(add_rows(job, visit, &rows, &counts, error));
    /* Amounts from outside the range are read for the rate alone, and their uploads are not part of the answer. */
    if (job->reader->kind == SW_KIND_AMOUNT) {
        visit->counts = counts;
        job->points->has_times |= counts && timed;
    }
    return SW_OK;
}

static sw_status place_amount(sw_series_job *job, const sw_visit *visit, size_t group, sw_sum sum, sw_error *error)
{
    int64_t start_ns = visit->upload->start_ns;
    sw_range blur = sw_upload_buildup(visit->upload);
    int64_t length_ns = sw_range_length(blur);
    sw_range rest = sw_range_clip(blur, job->points->range);
    sw_series_point *point = NULL;
    if (sw_range_holds(job->points->range, start_ns)) {
        SW_TRY(sw_series_points_at(job->points, group, start_ns, &point, error));
        point->value += sum;
        point->spread += length_ns ? 0 : sum;
        count_upload(job, point);
    }
    if (job->spec->without_rates)
        return SW_OK;
    if (sw_range_length(rest))
        SW_TRY(sw_type_search_note(&job->reader->search, visit, job->reader->type, error));
    for (int64_t overlap_ns = 0; sw_range_length(rest);) {
        sw_sum before = sw_share_elapsed(sum, rest.from_ns - blur.from_ns, length_ns);
        SW_TRY(sw_series_points_next(job->points, group, &rest, &point, &overlap_ns, error));
        sw_series_point_add_share(point, sw_share_elapsed(sum, rest.from_ns - blur.from_ns, length_ns) - before);
    }
    return SW_OK;
}

sw_status sw_series_add_pair(sw_series_job *job, size_t group, sw_slice labels, sw_error *error)
{
    group_pair pair = {.group = group};
    SW_TRY(sw_grouping_find_labels(&job->label_grouping, labels, &pair.label_group, error));
    return sw_key_set_add(&job->pairs, sw_slice_of(&pair, sizeof pair)) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
}

sw_status sw_series_add_hold(sw_series_job *job, size_t group, sw_range rest, sw_sum sum, sw_error *error)
{
    sw_series_point *point = NULL;
    for (int64_t overlap_ns = 0; sw_range_length(rest); point->value += sum * overlap_ns)
        SW_TRY(sw_series_points_next(job->points, group, &rest, &point, &overlap_ns, error));
    return SW_OK;
}

static sw_status place_level(sw_series_job *job, const sw_visit *visit, size_t group, sw_sum sum, sw_error *error)
{
    if (!job->memos.items[visit->upload->series].is_paired)
        SW_TRY(sw_series_add_pair(job, group, visit->labels, error));
    return sw_series_add_hold(job, group, job->reader->hold, sum, error);
}

/* An upload in which nothing was measured still says that the value was 0, which differs from no data. */
static sw_status mark_present(sw_series_job *job, sw_visit *visit, sw_series_memo *memo, sw_error *error)
{
    if (!visit->counts || !memo->is_labelled)
        return SW_OK;
    if (job->reader->kind == SW_KIND_LEVEL) {
        bool was_paired = memo->is_paired;
        memo->is_paired = true;
        return was_paired ? SW_OK : sw_series_add_pair(job, memo->group, visit->labels, error);
    }
    if (sw_range_holds(job->points->range, visit->upload->start_ns)) {
        sw_series_point *point = NULL;
        SW_TRY(sw_series_points_at(job->points, memo->group, visit->upload->start_ns, &point, error));
        count_upload(job, point);
    }
    return SW_OK;
}

static sw_status begin_segment(void *context, sw_visit *visit, sw_error *error)
{
    sw_series_job *job = context;
    job->memos.count = job->homed.count = 0;
    job->is_homed_sorted = false;
    const sw_series_spec *spec = job->spec;
    const sw_call_paths *paths = NULL;
    if (job->reader->paths_pay && (spec->filter ? spec->filter->kept_stacks != NULL : spec->function.size > 0))
        SW_TRY(sw_visit_use_paths(visit, &paths, error));
    return SW_VEC_EXTEND(&job->memos, visit->directory->series_count) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    sw_series_job *job = context;
    sw_series_memo *memo = &job->memos.items[visit->upload->series];
    job->upload_serial++;
    sw_status status = add_samples(job, visit, memo, error);
    /* Only a series that counts takes up a group. */
    if (status == SW_OK && visit->counts && !memo->is_known) {
        memo->is_known = true;
        memo->is_labelled = sw_group_by_is_labelled(&job->spec->group_by, visit->labels);
        if (memo->is_labelled)
            status = sw_grouping_find_labels(job->grouping, visit->labels, &memo->group, error);
    }
    if (status == SW_OK && visit->rolled_up)
        status = sw_series_take_out(job, visit, memo->group, error);
    while (job->summed_groups.count > 0) {
        size_t group = job->summed_groups.items[--job->summed_groups.count];
        sw_sum sum = job->sums.items[group];
        job->sums.items[group] = 0;
        if (status == SW_OK && sum != 0)
            status = job->reader->kind == SW_KIND_LEVEL ? place_level(job, visit, group, sum, error)
                                                        : place_amount(job, visit, group, sum, error);
    }
    return status == SW_OK ? mark_present(job, visit, memo, error) : status;
}

static sw_status find_label_holds(sw_series_job *job, sw_error *error)
{
    const sw_levels *levels = job->reader->levels;
    for (size_t i = 0; i < levels->covered.count; i++) {
        sw_interval hold = levels->covered.items[i];
        SW_TRY(sw_grouping_find_labels(&job->label_grouping, sw_levels_labels(levels, hold.owner), &hold.owner, error));
        if (!SW_VEC_PUSH(&job->holds, hold))
            return SW_FAIL_MEMORY(error);
    }
    sw_intervals_merge(&job->holds);
    return SW_OK;
}

/* Gives each point of levels the time within its step for which its group has data. */
static sw_status cover_levels(sw_series_job *job, sw_error *error)
{
    sw_intervals *covered = &job->covered;
    const sw_intervals *holds = &job->holds;
    SW_TRY(find_label_holds(job, error));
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
            SW_TRY(sw_series_points_next(job->points, covered->items[i].owner, &rest, &point, &overlap_ns, error));
    }
    return SW_OK;
}

sw_status sw_series_fill(sw_scan *scan, const sw_series_spec *spec, sw_sample_reader *reader, sw_series *series,
                         sw_error *error)
{
    sw_series_job job = {.spec = spec,
                         .reader = reader,
                         .grouping = &series->grouping,
                         .points = &series->points,
                         .function = {.name = spec->function, .self = spec->self}};
    sw_grouping_init(&job.label_grouping, &spec->group_by);
    sw_pass pass = {.context = &job,
                    .whole_uploads = true,
                    .keeps_headers = sw_series_takes_every_stack(spec),
                    .upload = add_upload,
                    .rollup = sw_series_add_rollup,
                    .needs_stacks = !sw_series_takes_every_stack(spec),
                    .begin_segment = begin_segment,
                    .same_group = sw_series_same_group,
                    .wants_rollup = sw_series_wants_rollup};
    sw_status status = sw_sample_reader_run(reader, scan, &pass, error);
    if (status == SW_OK)
        status = cover_levels(&job, error);
    sw_function_match_free(&job.function);
    sw_grouping_free(&job.label_grouping);
    SW_VEC_FREE(&job.memos);
    SW_VEC_FREE(&job.homed);
    SW_VEC_FREE(&job.sums);
    SW_VEC_FREE(&job.summed_groups);
    SW_VEC_FREE(&job.holds);
    SW_VEC_FREE(&job.covered);
    sw_key_set_free(&job.pairs);
    return status;
}
