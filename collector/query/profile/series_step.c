#include "query/profile/series_step.h"

#include "query/profile/series_points.h"

#define CHOSEN_STEPS_MAX 300

typedef struct {
    const sw_type_search *search;
    sw_series_survey *survey;
} survey_job;

static void widen(sw_series_survey *survey, sw_range extent, int64_t blur_ns)
{
    survey->extent.from_ns = SW_MIN(survey->extent.from_ns, extent.from_ns);
    survey->extent.until_ns = SW_MAX(survey->extent.until_ns, extent.until_ns);
    survey->longest_blur_ns = SW_MAX(survey->longest_blur_ns, blur_ns);
}

static bool has_amount(void *context, const sw_layout *layout)
{
    return sw_type_search_find(((survey_job *)context)->search, layout, SW_KIND_AMOUNT) >= 0;
}

static sw_status measure_upload(void *context, sw_visit *visit, sw_error *error)
{
    (void)error;
    const sw_upload *upload = visit->upload;
    int64_t blur_ns = upload->accrued_ns ? upload->accrued_ns : upload->duration_ns;
    widen(((survey_job *)context)->survey, (sw_range){sw_upload_first_ns(upload), sw_upload_last_ns(upload) + 1},
          upload->flags & SW_UPLOAD_TIMED_SAMPLES ? 0 : SW_MAX(blur_ns, SW_SECOND));
    return SW_OK;
}

static sw_status measure_rollup(void *context, sw_visit *visit, size_t rollup, size_t index, sw_error *error)
{
    (void)error;
    const sw_rollup_part *part = &visit->directory->rollups[rollup].parts[index];
    widen(((survey_job *)context)->survey, (sw_range){part->first_ns, part->last_ns + 1},
          part->timed_count == part->upload_count ? 0 : SW_MAX(part->longest_ns, SW_SECOND));
    return SW_OK;
}

sw_status sw_series_survey_data(sw_scan *scan, const sw_sample_reader *reader, sw_series_survey *survey,
                                sw_error *error)
{
    *survey = (sw_series_survey){.extent = {INT64_MAX, INT64_MIN}};
    survey_job job = {&reader->search, survey};
    sw_pass pass = {.context = &job,
                    .every_series = true,
                    .anonymous = true,
                    .uncounted = true,
                    .wants_layout = has_amount,
                    .upload = measure_upload,
                    .rollup = measure_rollup};
    SW_TRY(sw_scan_run(scan, &pass, error));
    for (size_t i = 0; i < reader->levels->covered.count; i++)
        widen(survey, reader->levels->covered.items[i].range, SW_SECOND);
    survey->extent = sw_range_clip(survey->extent, sw_scan_selection(scan)->range);
    return SW_OK;
}

int64_t sw_series_choose_step(const sw_series_survey *survey, size_t series_count)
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
    /* The data may also reach into a step at each end. */
    int64_t count_max = SW_MIN((int64_t)(SW_SERIES_POINTS_MAX / SW_MAX(series_count, 1)) - 2, CHOSEN_STEPS_MAX);
    int64_t length_ns = sw_range_length(survey->extent);
    int64_t blur_ns = length_ns ? SW_MIN(survey->longest_blur_ns, SW_MINUTE) : SW_MINUTE;
    int64_t least_ns = SW_MAX(length_ns / count_max, blur_ns - blur_ns / 8);
    size_t choice = 0;
    while (choice + 1 < SW_COUNT(steps) && steps[choice] < least_ns)
        choice++;
    return steps[choice];
}
