/* Rollups do not keep each upload's time, so time is first counted by the clock hour in which uploads start: an hour's
 * uploads count from the first to the last, or for the sum of their lengths if that is less. That is too much where
 * several instances all fall silent and come back within an hour. So a second pass joins the times of single uploads.
 * It takes the services with the fewest, to which one hour matters most, as far as a fixed number of uploads goes. */
#include "query/inventory/presence.h"

#include <math.h>

#include "base/clock.h"
#include "base/keyed_table.h"
#include "query/inventory/inventory.h"
#include "query/inventory/service_figures.h"
#include "query/scan/intervals.h"

#define JOINED_UPLOADS_MAX 100000

typedef struct {
    sw_range span;
    double recorded_ns;
} hour;

typedef struct {
    sw_presence *presence;
    SW_KEYED_TABLE(hour) hours; /* of the last service */
    sw_intervals spans;         /* in the second pass, owned by services */
    SW_VEC(int64_t) uploads;    /* of CPU time, by service */
    int64_t joined_max;         /* the second pass takes the services that have no more uploads than this */
} presence_job;

static bool has_cpu(const sw_layout *layout)
{
    for (size_t i = 0; i < layout->type_count; i++) {
        if (sw_figure_is_of_type(SW_FIGURE_CPU_CORES, &layout->types[i]))
            return true;
    }
    return false;
}

static bool end_service(presence_job *job)
{
    int64_t profiled_ns = 0;
    job->spans.count = 0;
    for (size_t i = 0; i < job->hours.count; i++) {
        hour each = job->hours.items[i];
        if (each.recorded_ns < (double)sw_range_length(each.span))
            profiled_ns = sw_sum_clamp((sw_sum)profiled_ns + (int64_t)each.recorded_ns);
        else if (!SW_VEC_PUSH(&job->spans, (sw_interval){.range = each.span}))
            return false;
    }
    SW_KEYED_TABLE_FREE(&job->hours);
    sw_intervals_merge(&job->spans);
    return SW_VEC_PUSH(&job->presence->profiled_ns,
                       sw_sum_clamp((sw_sum)profiled_ns + sw_intervals_length(&job->spans, 0)));
}

static sw_range join(sw_range a, sw_range b)
{
    return (sw_range){SW_MIN(a.from_ns, b.from_ns), SW_MAX(a.until_ns, b.until_ns)};
}

/* `part` is of a rollup, or stands for one upload. */
static sw_status add(presence_job *job, const sw_visit *visit, const sw_rollup_part *part, sw_error *error)
{
    sw_presence *presence = job->presence;
    sw_slice service = visit->partition->service;
    size_t known = presence->services.keys.count;
    if ((!known || !sw_slice_equal(presence->services.keys.items[known - 1], service)) &&
        ((known && !end_service(job)) || sw_key_set_add(&presence->services, service) == SW_NO_KEY ||
         !SW_VEC_PUSH(&job->uploads, 0)))
        return SW_FAIL_MEMORY(error);

    sw_series_survey *survey = &presence->survey;
    survey->extent = join(survey->extent, sw_range_clip((sw_range){part->first_ns, part->last_ns + 1}, visit->range));
    if (part->timed_count < part->upload_count)
        survey->longest_blur_ns = SW_MAX(survey->longest_blur_ns, part->longest_ns);
    sw_range span = sw_range_clip((sw_range){part->first_ns, part->last_ns}, visit->range);
    if (!has_cpu(visit->layout) || sw_range_length(span) == 0)
        return SW_OK;
    size_t hours = job->hours.count;
    hour *found = SW_KEYED_TABLE_AT(&job->hours, (uint64_t)sw_time_floor(part->first_start_ns, SW_HOUR));
    if (!found)
        return SW_FAIL_MEMORY(error);
    found->span = job->hours.count > hours ? span : join(found->span, span);
    found->recorded_ns += (double)part->recorded_ns;
    job->uploads.items[job->uploads.count - 1] += part->upload_count;
    return SW_OK;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    const sw_upload *upload = visit->upload;
    SW_TRY(sw_inventory_settle_counts(visit, error));
    sw_range own = {upload->start_ns - upload->accrued_ns,
                    upload->start_ns + (upload->accrued_ns ? 0 : upload->duration_ns)};
    double share = (double)sw_range_length(sw_range_clip(own, visit->range)) / (double)SW_MAX(sw_range_length(own), 1);
    /* One that only reaches into the range has a share in its rates. */
    if (!visit->counts && (visit->wanting || share == 0 || !has_cpu(visit->layout)))
        return SW_OK;
    sw_rollup_part part = {.upload_count = 1,
                           .timed_count = (upload->flags & SW_UPLOAD_TIMED_SAMPLES) != 0,
                           .first_start_ns = upload->start_ns,
                           .first_ns = sw_upload_first_ns(upload),
                           .last_ns = sw_upload_last_ns(upload),
                           .longest_ns = sw_range_length(own),
                           .recorded_ns = llround(share * sw_upload_recorded_seconds(upload, SW_ALL_TIME) * SW_SECOND)};
    return add(context, visit, &part, error);
}

static bool wants_rollup(void *context, const sw_visit *visit, const sw_rollup *rollup)
{
    (void)context;
    const sw_summary *summary = &rollup->summary;
    return sw_time_floor(summary->first_start_ns, SW_HOUR) == sw_time_floor(summary->last_start_ns, SW_HOUR) &&
           summary->first_ns >= visit->range.from_ns && summary->last_ns <= visit->range.until_ns;
}

static sw_status add_rollup(void *context, sw_visit *visit, size_t rollup, size_t part, sw_error *error)
{
    return add(context, visit, &visit->directory->rollups[rollup].parts[part], error);
}

static int by_size(const void *a, const void *b)
{
    return SW_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

/* Services with equally many uploads are all taken, or none. */
static bool choose_joined(presence_job *job)
{
    SW_VEC(int64_t) sizes = {0};
    if (!SW_VEC_EXTEND(&sizes, job->uploads.count))
        return false;
    for (size_t i = 0; i < sizes.count; i++)
        sizes.items[i] = job->uploads.items[i];
    SW_VEC_SORT(&sizes, by_size);
    int64_t sum = 0;
    job->joined_max = JOINED_UPLOADS_MAX;
    for (size_t i = 0; i < sizes.count && sum <= JOINED_UPLOADS_MAX; i++) {
        sum += sizes.items[i];
        if (sum > JOINED_UPLOADS_MAX)
            job->joined_max = sizes.items[i] - 1;
    }
    SW_VEC_FREE(&sizes);
    return true;
}

static bool is_joined(const void *context, sw_slice service)
{
    const presence_job *job = context;
    size_t position = sw_key_set_find(&job->presence->services, service);
    return position != SW_NO_KEY && job->uploads.items[position] > 1 && job->uploads.items[position] <= job->joined_max;
}

static bool wants_layout(void *context, const sw_layout *layout)
{
    (void)context;
    return has_cpu(layout);
}

static sw_status add_span(void *context, sw_visit *visit, sw_error *error)
{
    presence_job *job = context;
    sw_range own = {sw_upload_first_ns(visit->upload), sw_upload_last_ns(visit->upload)};
    sw_interval span = {sw_key_set_find(&job->presence->services, visit->partition->service),
                        sw_range_clip(own, visit->range)};
    SW_TRY(sw_inventory_settle_counts(visit, error));
    if (!sw_range_length(span.range) || (!visit->counts && visit->wanting))
        return SW_OK;
    return SW_VEC_PUSH(&job->spans, span) ? SW_OK : SW_FAIL_MEMORY(error);
}

/* The first count stands where it is less, since it leaves out the pauses within uploads. */
static sw_status join_uploads(sw_scan *scan, presence_job *job, sw_error *error)
{
    sw_scan_plan narrowed;
    sw_scan *cursor = NULL;
    sw_pass pass = {
        .context = job, .anonymous = true, .uncounted = true, .wants_layout = wants_layout, .upload = add_span};
    job->spans.count = 0;
    sw_status status = sw_scan_plan_narrow(&narrowed, sw_scan_get_plan(scan), is_joined, job, error);
    if (status == SW_OK)
        status = sw_scan_open_cursor(&narrowed, sw_scan_coverage(scan), &cursor, error);
    if (status == SW_OK)
        status = sw_scan_run(cursor, &pass, error);
    sw_intervals_merge(&job->spans);
    for (size_t i = 0; i < job->uploads.count; i++) {
        int64_t joined_ns = sw_intervals_length(&job->spans, i);
        if (joined_ns)
            job->presence->profiled_ns.items[i] = SW_MIN(job->presence->profiled_ns.items[i], joined_ns);
    }
    sw_scan_close(cursor);
    SW_VEC_FREE(&narrowed.partitions);
    return status;
}

sw_status sw_presence_query(sw_scan *scan, sw_presence *presence, sw_error *error)
{
    presence_job job = {.presence = presence};
    presence->survey.extent = (sw_range){INT64_MAX, INT64_MIN};
    sw_pass pass = {
        .context = &job, .anonymous = true, .upload = add_upload, .rollup = add_rollup, .wants_rollup = wants_rollup};
    sw_status status = sw_scan_run(scan, &pass, error);
    if (status == SW_OK && presence->services.keys.count)
        status = end_service(&job) && choose_joined(&job) ? join_uploads(scan, &job, error) : SW_FAIL_MEMORY(error);
    SW_VEC_FREE(&job.uploads);
    SW_KEYED_TABLE_FREE(&job.hours);
    SW_VEC_FREE(&job.spans);
    return status;
}

void sw_presence_free(sw_presence *presence)
{
    sw_key_set_free(&presence->services);
    SW_VEC_FREE(&presence->profiled_ns);
}
