#include "query/scan/edges.h"

#include "base/clock.h"

#define SHORT_UPLOAD_NS (2 * SW_MINUTE)

int64_t sw_upload_spread_weight(const sw_upload *upload, sw_range range)
{
    sw_range buildup = sw_upload_buildup(upload);
    int64_t length_ns = sw_range_length(buildup);
    if (length_ns == 0)
        return sw_range_holds(range, upload->start_ns) ? SW_SPREAD_WHOLE : 0;
    /* As a difference, so that the weights of adjoining ranges add up. */
    sw_range inside = sw_range_clip(buildup, range);
    if (sw_range_length(inside) == 0)
        return 0;
    return (int64_t)(sw_sum_divide((sw_sum)(inside.until_ns - buildup.from_ns) * SW_SPREAD_WHOLE, length_ns) -
                     sw_sum_divide((sw_sum)(inside.from_ns - buildup.from_ns) * SW_SPREAD_WHOLE, length_ns));
}

typedef struct {
    sw_range asked;
    sw_range widened;
} widening;

static sw_status widen(void *context, sw_visit *visit, sw_error *error)
{
    (void)error;
    widening *job = context;
    const sw_upload *upload = visit->upload;
    if ((upload->flags & SW_UPLOAD_TIMED_SAMPLES) || sw_upload_spread_weight(upload, job->asked) == 0 ||
        sw_range_length(sw_upload_buildup(upload)) > SW_MAX(sw_range_length(job->asked), SHORT_UPLOAD_NS))
        return SW_OK;
    job->widened.from_ns = SW_MIN(job->widened.from_ns, upload->start_ns);
    job->widened.until_ns = SW_MAX(job->widened.until_ns, upload->start_ns + 1);
    return SW_OK;
}

sw_status sw_scan_widen_to_uploads(sw_scan *scan, sw_range *widened, sw_error *error)
{
    sw_range asked = sw_scan_selection(scan)->range;
    widening job = {asked, asked};
    const sw_range ends[] = {{asked.from_ns, asked.from_ns + 1}, {asked.until_ns - 1, asked.until_ns}};
    for (size_t i = 0; sw_range_length(asked) && i < SW_COUNT(ends); i++) {
        sw_pass pass = {.context = &job,
                        .tables = SW_BIT(SW_TABLE_SAMPLES),
                        .range = &ends[i],
                        .anonymous = true,
                        .uncounted = true,
                        .upload = widen};
        SW_TRY(sw_scan_run(scan, &pass, error));
    }
    *widened = job.widened;
    return SW_OK;
}
