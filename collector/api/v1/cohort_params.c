#include "api/v1/cohort_params.h"

#include "api/v1/query_params.h"

static bool has(const sw_request *request, const char *name)
{
    return sw_request_parameter(request, name).size > 0;
}

sw_status sw_cohort_open(const sw_request *request, sw_scan *scan, sw_cohort **cohort, sw_error *error)
{
    static const char *const choices[] = {"over_budget", "within_budget", NULL};
    *cohort = NULL;
    sw_cohort_options options = {
        .by_spans = has(request, "span") || has(request, "span_min") || has(request, "span_max"),
        .span_name = sw_request_parameter(request, "span"),
        .span_max_ns = INT64_MAX,
    };
    size_t choice = 0;
    SW_TRY(sw_query_choice(request, "cohort", choices, &choice, error));
    if (has(request, "cohort"))
        options.frames = choice == 0 ? SW_COHORT_OVER_BUDGET : SW_COHORT_WITHIN_BUDGET;
    SW_TRY(sw_request_duration(request, "span_min", &options.span_min_ns, error));
    SW_TRY(sw_request_duration(request, "span_max", &options.span_max_ns, error));
    SW_TRY(sw_request_flag(request, "outside", &options.outside, error));
    if (options.span_min_ns > options.span_max_ns)
        return SW_FAIL(error, SW_ERR_MALFORMED, "span_min is longer than span_max");
    if (options.frames || options.by_spans)
        return sw_cohort_build(scan, &options, cohort, error);
    if (options.outside)
        return SW_FAIL(error, SW_ERR_MALFORMED, "outside=true needs a cohort: add cohort=over_budget or span=NAME");
    return SW_OK;
}
