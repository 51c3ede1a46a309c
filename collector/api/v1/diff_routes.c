/* The candidate's parameters are the usual ones. The base's have "base_" in front, and default to the candidate's. */
#include "api/v1/diff_routes.h"

#include "api/v1/cohort_params.h"
#include "api/v1/diff_json.h"
#include "api/v1/list_params.h"
#include "api/v1/profile_params.h"
#include "query/scan/edges.h"
#include "query/scan/types.h"

#define LIMIT_DEFAULT 100

#define PREFIX "base_"

enum {
    FROM,
    UNTIL,
    OUTSIDE
};

static const char *const base_names[] = {[FROM] = PREFIX "from", [UNTIL] = PREFIX "until", [OUTSIDE] = PREFIX "outside",
                                         PREFIX "selector",      PREFIX "cohort",          PREFIX "span",
                                         PREFIX "span_min",      PREFIX "span_max"};

/* It must not move. */
typedef struct {
    sw_diff_spec spec;
    sw_listing listing;
    sw_query queries[SW_SIDES];
    sw_request base_request; /* the one that would select the base alone */
    sw_parameter base_parameters[SW_COUNT(base_names)];
} comparison;

static sw_status read_side(const sw_request *request, size_t side, comparison *asked, sw_error *error)
{
    SW_TRY(sw_query_open(&asked->queries[side], request, error));
    asked->spec.scans[side] = asked->queries[side].scan;
    return sw_cohort_read(request, &asked->spec.cohorts[side], error);
}

static sw_status read_base(const sw_request *request, comparison *asked, sw_error *error)
{
    sw_parameter *parameters = asked->base_parameters;
    for (size_t i = 0; i < SW_COUNT(base_names); i++) {
        const char *name = base_names[i] + strlen(PREFIX);
        sw_slice own = sw_request_parameter(request, base_names[i]);
        parameters[i] = (sw_parameter){sw_text(name), own.size ? own : sw_request_parameter(request, name)};
        if (own.size && asked->spec.base != SW_BASE_IS_SEPARATE)
            asked->spec.base = i == OUTSIDE ? SW_BASE_HAS_SAME_COHORT : SW_BASE_IS_SEPARATE;
    }
    asked->base_request = *request;
    asked->base_request.parameters = parameters;
    asked->base_request.parameter_count = SW_COUNT(base_names);

    /* A base that ends before the candidate begins cannot borrow its start. */
    int64_t until_ns = INT64_MAX;
    SW_TRY(sw_request_time(request, base_names[UNTIL], &until_ns, error));
    if (until_ns <= sw_scan_selection(asked->spec.scans[SW_CANDIDATE])->range.from_ns)
        parameters[FROM].value = sw_request_parameter(request, base_names[FROM]);

    sw_status status = read_side(&asked->base_request, SW_BASE, asked, error);
    if (status == SW_OK)
        return SW_OK;
    static const char lead[] = "parameter ";
    sw_error cause = *error;
    if (sw_slice_starts_with(sw_text(cause.detail), lead))
        sw_error_set(error, "%s" PREFIX "%s", lead, cause.detail + strlen(lead));
    else
        sw_error_locate(error, "the base");
    return status;
}

static sw_status move_range(const sw_request *request, size_t side, sw_range range, comparison *asked, sw_error *error)
{
    sw_query *query = &asked->queries[side];
    sw_selector *selector = query->selection.selector;
    query->selection.selector = NULL;
    sw_query_close(query);
    sw_status status = sw_query_start(query, request, selector, range, error);
    asked->spec.scans[side] = query->scan;
    return status;
}

/* The base's range follows if it was the same, and gives way if it lay before. */
static sw_status widen_to_uploads(const sw_request *request, comparison *asked, sw_error *error)
{
    bool is_wanted = false;
    SW_TRY(sw_request_flag(request, "widen", &is_wanted, error));
    if (!is_wanted)
        return SW_OK;
    sw_range stated = asked->queries[SW_CANDIDATE].selection.range;
    sw_range base = asked->queries[SW_BASE].selection.range;
    sw_range widened;
    SW_TRY(sw_scan_widen_to_uploads(asked->spec.scans[SW_CANDIDATE], &widened, error));
    if (base.from_ns == stated.from_ns && base.until_ns == stated.until_ns)
        base = widened;
    else if (base.until_ns <= stated.from_ns)
        base.until_ns = SW_MAX(base.from_ns, SW_MIN(base.until_ns, widened.from_ns));
    SW_TRY(move_range(request, SW_CANDIDATE, widened, asked, error));
    return move_range(request, SW_BASE, base, asked, error);
}

/* Pages need one order whatever their limit, which a ranking of only the first gives. */
static sw_status read_listing(const sw_request *request, comparison *asked, sw_error *error)
{
    const sw_listing *listing = &asked->listing;
    SW_TRY(sw_request_listing(request, sw_change_columns, LIMIT_DEFAULT, &asked->listing, error));
    bool is_paged =
        sw_request_parameter(request, "sort").size || listing->search.size || listing->reverse || listing->offset;
    asked->spec.limit = is_paged ? 1 : listing->limit;
    return SW_OK;
}

static sw_status write_verdict(sw_diff *diff, const sw_listing *listing, sw_json_writer *json, sw_error *error)
{
    sw_list_page page;
    sw_status status = sw_changes_list(diff, listing, &page, error);
    if (status == SW_OK)
        sw_diff_write(diff, &page, json);
    sw_list_page_free(&page);
    return status;
}

static sw_status read_verdict_spec(const sw_request *request, sw_diff_spec *spec, sw_error *error)
{
    size_t measure = 0;
    spec->counter = sw_request_parameter(request, "counter");
    spec->confidence = SW_DIFF_USUAL_CONFIDENCE;
    spec->change_min = SW_DIFF_USUAL_CHANGE_MIN;
    SW_TRY(sw_query_choice(request, "per", sw_diff_measure_names, &measure, error));
    SW_TRY(sw_request_real(request, "confidence", &spec->confidence, error));
    SW_TRY(sw_request_real(request, "min_change", &spec->change_min, error));
    bool is_stated = sw_request_parameter(request, "per").size > 0;
    spec->measure_by_type = !is_stated && !spec->counter.size;
    spec->measure = !is_stated && spec->counter.size ? SW_PER_COUNTER : (sw_diff_measure)measure;
    if ((spec->measure == SW_PER_COUNTER) != (spec->counter.size > 0))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "parameter per: counter goes with a name, as in counter=requests, and "
                       "the other measures take none");
    if (spec->confidence < 0.5 || spec->confidence > 0.999999)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter confidence: it must be from 0.5 to 0.999999");
    if (spec->change_min < 0 || spec->change_min > 1)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter min_change: it is a part of the total, from 0 to 1");
    return SW_OK;
}

static sw_status compare(const sw_request *request, comparison *asked, sw_diff *diff, sw_json_writer *json,
                         sw_error *error)
{
    sw_diff_spec *spec = &asked->spec;
    SW_TRY(read_side(request, SW_CANDIDATE, asked, error));
    SW_TRY(read_base(request, asked, error));
    SW_TRY(widen_to_uploads(request, asked, error));
    if (spec->wants_verdict) {
        SW_TRY(read_listing(request, asked, error));
        SW_TRY(read_verdict_spec(request, spec, error));
    }
    SW_TRY(sw_query_detail(request, &spec->detail, &spec->script_leaves, error));
    SW_TRY(sw_query_type(request, &asked->queries[SW_CANDIDATE], &spec->type, error));

    SW_TRY(sw_diff_run(diff, spec, error));

    sw_type_write(&diff->pair.type, json);
    if (spec->wants_verdict)
        SW_TRY(write_verdict(diff, &asked->listing, json, error));
    else
        SW_TRY(sw_flame_draw(request, &diff->pair.profile, &diff->pair.sums[SW_BASE], json, error));
    for (size_t side = 0; side < SW_SIDES; side++) {
        sw_json_open_object(json, sw_side_name(side));
        sw_query_write_range(&asked->queries[side], json);
        sw_diff_write_side(diff, side, json);
        sw_json_close_object(json);
    }
    sw_query_write_range(&asked->queries[SW_CANDIDATE], json);
    sw_coverage_write(&diff->coverage, json);
    return SW_OK;
}

static sw_status answer(const sw_request *request, sw_response *response, bool wants_verdict, sw_error *error)
{
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    comparison asked = {.spec.wants_verdict = wants_verdict};
    sw_diff diff = {0};
    sw_status status = compare(request, &asked, &diff, &json, error);
    sw_json_close_object(&json);
    sw_json_end(&json);
    sw_diff_free(&diff);
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_query_close(&asked.queries[side]);
    return status == SW_OK && response->body.failed ? SW_FAIL_MEMORY(error) : status;
}

static sw_status get_verdict(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, true, error);
}

static sw_status get_flame(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, false, error);
}

#define SAMPLES                                                                                 \
    "type " SW_SELECTION_PARAMETERS " base_selector base_from base_until " SW_COHORT_PARAMETERS \
    " base_cohort base_span base_span_min base_span_max base_outside widen granularity leaf "

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/diff",
     .parameters = SAMPLES "per counter confidence min_change " SW_LIST_PARAMETERS,
     .handle = get_verdict},
    {.method = "GET", .path = "/v1/diff/flame", .parameters = SAMPLES SW_FLAME_PARAMETERS, .handle = get_flame},
};

const sw_route_group sw_diff_routes = {routes, SW_COUNT(routes)};
