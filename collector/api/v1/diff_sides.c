#include "api/v1/diff_sides.h"

#define PREFIX "base_"

enum {
    FROM,
    UNTIL,
    OUTSIDE
};

static const char *const base_names[SW_SIDE_PARAMETERS_MAX] = {
    [FROM] = PREFIX "from", [UNTIL] = PREFIX "until", [OUTSIDE] = PREFIX "outside",
    PREFIX "selector",      PREFIX "cohort",          PREFIX "span",
    PREFIX "span_min",      PREFIX "span_max"};

/* Makes the request that would select the base alone. */
static sw_status derive_base(sw_diff_sides *sides, const sw_request *request, sw_error *error)
{
    sw_parameter *parameters = sides->base_parameters;
    size_t given = 0;
    for (size_t i = 0; i < SW_SIDE_PARAMETERS_MAX; i++) {
        const char *name = base_names[i] + strlen(PREFIX);
        sw_slice own = sw_request_parameter(request, base_names[i]);
        parameters[i] = (sw_parameter){sw_text(name), own.size ? own : sw_request_parameter(request, name)};
        given += own.size > 0;
    }
    sides->base_request = *request;
    sides->base_request.parameters = parameters;
    sides->base_request.parameter_count = SW_SIDE_PARAMETERS_MAX;

    /* A base that ends before the candidate begins cannot borrow its start. */
    int64_t until_ns = INT64_MAX;
    SW_TRY(sw_request_time(request, base_names[UNTIL], &until_ns, error));
    if (until_ns <= sides->queries[SW_CANDIDATE].selection.range.from_ns)
        parameters[FROM].value = sw_request_parameter(request, base_names[FROM]);

    bool outside = false;
    SW_TRY(sw_request_flag(request, "outside", &outside, error));
    size_t outside_given = sw_request_parameter(request, base_names[OUTSIDE]).size > 0;
    sides->cohort_to_rest = sides->cohorts[SW_CANDIDATE] && given == outside_given;
    if (sides->cohort_to_rest && !given)
        parameters[OUTSIDE].value = sw_text(outside ? "false" : "true");
    return SW_OK;
}

static sw_status open_side(sw_diff_sides *sides, size_t side, const sw_request *request, sw_error *error)
{
    sw_query *query = &sides->queries[side];
    SW_TRY(sw_query_open(query, request, error));
    SW_TRY(sw_cohort_open(request, query->scan, &sides->cohorts[side], error));
    sides->sides[side] = (sw_side){.scan = query->scan, .filter = sw_cohort_filter(sides->cohorts[side])};
    return SW_OK;
}

sw_status sw_diff_sides_open(sw_diff_sides *sides, const sw_request *request, sw_error *error)
{
    *sides = (sw_diff_sides){0};
    SW_TRY(open_side(sides, SW_CANDIDATE, request, error));
    SW_TRY(derive_base(sides, request, error));
    sw_status status = open_side(sides, SW_BASE, &sides->base_request, error);
    static const char lead[] = "parameter ";
    if (status == SW_OK)
        return SW_OK;
    sw_error cause = *error;
    if (sw_slice_starts_with(sw_text(cause.detail), lead))
        sw_error_set(error, "%s" PREFIX "%s", lead, cause.detail + strlen(lead));
    else
        sw_error_locate(error, "the base");
    return status;
}

void sw_diff_sides_close(sw_diff_sides *sides)
{
    for (size_t side = 0; side < SW_SIDES; side++) {
        sw_cohort_close(sides->cohorts[side]);
        sw_query_close(&sides->queries[side]);
    }
}
