/* Rollups do not keep each upload's time, so time is counted by the clock hour in which uploads start: an hour's
 * uploads count from the first to the last, or for the sum of their lengths if that is less. This is exact for one
 * instance, and for several unless they all fall silent and come back within an hour. */
#include "query/inventory/presence.h"

#include <math.h>

#include "base/clock.h"
#include "base/keyed_table.h"
#include "query/inventory/inventory.h"
#include "query/inventory/service_figures.h"
#include "query/scan/intervals.h"

typedef struct {
    sw_range span;
    double recorded_ns;
} hour;

typedef struct {
    sw_presence *presence;
    SW_KEYED_TABLE(hour) hours; /* of the last service */
    sw_intervals spans;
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
        ((known && !end_service(job)) || sw_key_set_add(&presence->services, service) == SW_NO_KEY))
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

sw_status sw_presence_query(sw_scan *scan, sw_presence *presence, sw_error *error)
{
    presence_job job = {.presence = presence};
    presence->survey.extent = (sw_range){INT64_MAX, INT64_MIN};
    sw_pass pass = {
        .context = &job, .anonymous = true, .upload = add_upload, .rollup = add_rollup, .wants_rollup = wants_rollup};
    sw_status status = sw_scan_run(scan, &pass, error);
    if (status == SW_OK && presence->services.keys.count && !end_service(&job))
        status = SW_FAIL_MEMORY(error);
    SW_KEYED_TABLE_FREE(&job.hours);
    SW_VEC_FREE(&job.spans);
    return status;
}

void sw_presence_free(sw_presence *presence)
{
    sw_key_set_free(&presence->services);
    SW_VEC_FREE(&presence->profiled_ns);
}
