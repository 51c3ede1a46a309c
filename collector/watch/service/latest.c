#include "watch/service/latest.h"

typedef struct {
    sw_metric_id metric;
    int64_t first_start_ns;
    int64_t last_ns;
} survey;

static bool has_metric(void *context, const sw_layout *layout)
{
    return sw_metric_find(((const survey *)context)->metric, layout) >= 0;
}

static sw_status note(survey *found, int64_t start_ns, int64_t last_ns)
{
    found->first_start_ns = SW_MIN(found->first_start_ns, start_ns);
    found->last_ns = SW_MAX(found->last_ns, last_ns);
    return SW_OK;
}

static sw_status note_upload(void *found, sw_visit *visit, sw_error *error)
{
    (void)error;
    return note(found, visit->upload->start_ns, sw_upload_last_ns(visit->upload));
}

static sw_status note_rollup(void *found, sw_visit *visit, size_t rollup, size_t position, sw_error *error)
{
    (void)error;
    const sw_rollup_part *part = &visit->directory->rollups[rollup].parts[position];
    return note(found, part->first_start_ns, part->last_ns);
}

sw_status sw_latest_open(sw_latest *latest, sw_scan *whole, sw_metric_id metric, int64_t length_ns, sw_error *error)
{
    *latest = (sw_latest){.plan = *sw_scan_get_plan(whole)};
    survey found = {metric, INT64_MAX, INT64_MIN};
    sw_pass pass = {.context = &found,
                    .anonymous = true,
                    .uncounted = true,
                    .wants_layout = has_metric,
                    .upload = note_upload,
                    .rollup = note_rollup};
    SW_TRY(sw_scan_run(whole, &pass, error));
    sw_range *range = &latest->plan.selection.range;
    if (found.first_start_ns <= found.last_ns) {
        range->until_ns = SW_MIN(range->until_ns, found.last_ns + 1);
        int64_t from_ns = SW_MAX(range->from_ns, found.first_start_ns);
        latest->is_cut = range->until_ns - 1 - length_ns > from_ns;
        range->from_ns = latest->is_cut ? range->until_ns - 1 - length_ns : from_ns;
    } else {
        range->from_ns = range->until_ns;
    }
    return sw_scan_open_cursor(&latest->plan, sw_scan_coverage(whole), &latest->scan, error);
}
