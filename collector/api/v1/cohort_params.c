#include "api/v1/cohort_params.h"

#include "api/v1/query_params.h"

static bool has(const sw_request *request, const char *name)
{
    return sw_request_parameter(request, name).size > 0;
}

sw_status sw_cohort_read(const sw_request *request, sw_cohort_spec *spec, sw_error *error)
{
    static const char *const choices[] = {"over_budget", "within_budget", NULL};
    *spec = (sw_cohort_spec){
        .by_spans = has(request, "span") || has(request, "span_min") || has(request, "span_max"),
        .span_name = sw_request_parameter(request, "span"),
        .span_max_ns = INT64_MAX,
    };
    size_t choice = 0;
    SW_TRY(sw_query_choice(request, "cohort", choices, &choice, error));
    if (has(request, "cohort"))
        spec->frames = choice == 0 ? SW_COHORT_OVER_BUDGET : SW_COHORT_WITHIN_BUDGET;
    SW_TRY(sw_request_duration(request, "span_min", &spec->span_min_ns, error));
    SW_TRY(sw_request_duration(request, "span_max", &spec->span_max_ns, error));
    SW_TRY(sw_request_flag(request, "outside", &spec->outside, error));
    if (spec->span_min_ns > spec->span_max_ns)
        return SW_FAIL(error, SW_ERR_MALFORMED, "span_min is longer than span_max");
    if (spec->outside && !sw_cohort_is_chosen(spec))
        return SW_FAIL(error, SW_ERR_MALFORMED, "outside=true needs a cohort: add cohort=over_budget or span=NAME");
    return SW_OK;
}

void sw_cohort_write(const sw_cohort *cohort, sw_json_writer *json)
{
    const sw_cohort_counts *counts = sw_cohort_count(cohort);
    if (!counts)
        return;
    sw_json_open_object(json, "cohort");
    sw_json_put_integer(json, "intervals", counts->render_frames + counts->spans);
    sw_json_put_integer(json, "render_frames", counts->render_frames);
    sw_json_put_integer(json, "spans", counts->spans);
    sw_json_put_integer(json, "selected_value", counts->selected_value);
    sw_json_put_integer(json, "untimed_value", counts->untimed_value);
    sw_json_close_object(json);
}
