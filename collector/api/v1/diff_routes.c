#include "api/v1/diff_routes.h"

#include "api/v1/diff_json.h"
#include "api/v1/diff_sides.h"
#include "api/v1/profile_params.h"
#include "query/scan/types.h"

#define LIMIT_DEFAULT 100
#define CONFIDENCE_DEFAULT 0.99
#define CHANGE_MIN_DEFAULT 0.001

static sw_status read_options(const sw_request *request, sw_diff_options *options, sw_error *error)
{
    size_t measure = 0;
    options->counter = sw_request_parameter(request, "counter");
    options->confidence = CONFIDENCE_DEFAULT;
    options->change_min = CHANGE_MIN_DEFAULT;
    SW_TRY(sw_query_choice(request, "per", sw_diff_measure_names, &measure, error));
    SW_TRY(sw_request_real(request, "confidence", &options->confidence, error));
    SW_TRY(sw_request_real(request, "min_change", &options->change_min, error));
    bool implied = options->counter.size && !sw_request_parameter(request, "per").size;
    options->measure = implied ? SW_PER_COUNTER : (sw_diff_measure)measure;
    if ((options->measure == SW_PER_COUNTER) != (options->counter.size > 0))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "parameter per: counter goes with a name, as in counter=requests, and "
                       "the other measures take none");
    if (options->confidence < 0.5 || options->confidence > 0.999999)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter confidence: it must be from 0.5 to 0.999999");
    if (options->change_min < 0 || options->change_min > 1)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter min_change: it is a part of the total, from 0 to 1");
    return SW_OK;
}

/* Afterwards the candidate's coverage is that of both. */
static sw_status write_sides(sw_diff_sides *sides, const sw_diff *diff, sw_json_writer *json, sw_error *error)
{
    for (size_t side = 0; side < SW_SIDES; side++) {
        const sw_query *query = &sides->queries[side];
        sw_json_open_object(json, sw_side_name(side));
        sw_query_write_range(query, json);
        sw_json_put_integer(json, "total", sw_sum_divide(diff->pair.sums[side].total, diff->pair.sums[side].divisor));
        sw_json_put_integer(json, "uploads", query->coverage.uploads);
        if (diff->table.cells)
            sw_diff_write_side(diff, side, json);
        sw_cohort_write(sides->cohorts[side], json);
        sw_coverage_write(&query->coverage, json);
        sw_json_close_object(json);
    }

    sw_coverage *both = &sides->queries[SW_CANDIDATE].coverage;
    const sw_coverage *base = &sides->queries[SW_BASE].coverage;
    both->truncated_value += base->truncated_value;
    both->unsymbolized_value += base->unsymbolized_value;
    if (!sides->cohort_to_rest) {
        both->uploads += base->uploads;
        both->dropped_samples += base->dropped_samples;
        both->dropped_spans += base->dropped_spans;
        both->dropped_other += base->dropped_other;
        both->paused_ns += base->paused_ns;
        both->overhead_ns += base->overhead_ns;
        both->repairs += base->repairs;
    }
    for (size_t i = 0; i < base->unreadable.keys.count; i++) {
        if (sw_key_set_add(&both->unreadable, base->unreadable.keys.items[i]) == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
    }
    sw_query_write_range(&sides->queries[SW_CANDIDATE], json);
    sw_coverage_write(both, json);
    return SW_OK;
}

static sw_status read_profiles(const sw_request *request, sw_diff_sides *sides, sw_diff *diff, sw_json_writer *json,
                               sw_error *error)
{
    sw_detail detail = SW_DETAIL_FUNCTIONS;
    SW_TRY(sw_query_granularity(request, &detail, error));
    SW_TRY(sw_profile_begin(request, detail, &diff->pair.profile, error));
    SW_TRY(sw_query_type(request, &sides->queries[SW_CANDIDATE], &diff->options.type, error));
    SW_TRY(sw_profile_pair_query(&diff->pair, sides->sides, diff->options.type, error));
    sw_type_write(&diff->pair.type, json);
    return SW_OK;
}

static sw_status write_verdict(const sw_request *request, sw_diff_sides *sides, sw_diff *diff, sw_json_writer *json,
                               sw_error *error)
{
    size_t limit = 0;
    SW_TRY(sw_query_limit(request, LIMIT_DEFAULT, &limit, error));
    SW_TRY(read_options(request, &diff->options, error));
    diff->options.cohort_to_rest = sides->cohort_to_rest;
    SW_TRY(read_profiles(request, sides, diff, json, error));
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_cohort_rewind(sides->cohorts[side]);
    SW_TRY(sw_diff_judge(diff, sides->sides, error));
    sw_diff_write(diff, limit, json);
    return SW_OK;
}

static sw_status write_flame(const sw_request *request, sw_diff_sides *sides, sw_diff *diff, sw_json_writer *json,
                             sw_error *error)
{
    SW_TRY(read_profiles(request, sides, diff, json, error));
    return sw_flame_draw(request, &diff->pair.profile, &diff->pair.sums[SW_BASE], json, error);
}

static sw_status answer(const sw_request *request, sw_response *response,
                        sw_status (*write)(const sw_request *, sw_diff_sides *, sw_diff *, sw_json_writer *,
                                           sw_error *),
                        sw_error *error)
{
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_diff_sides sides;
    sw_diff diff = {0};
    sw_status status = sw_diff_sides_open(&sides, request, error);
    if (status == SW_OK)
        status = write(request, &sides, &diff, &json, error);
    if (status == SW_OK)
        status = write_sides(&sides, &diff, &json, error);
    sw_json_close_object(&json);
    sw_json_end(&json);
    sw_diff_free(&diff);
    sw_diff_sides_close(&sides);
    return status == SW_OK && response->body.failed ? SW_FAIL_MEMORY(error) : status;
}

static sw_status get_verdict(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, write_verdict, error);
}

static sw_status get_flame(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, write_flame, error);
}

#define SAMPLES "type " SW_SIDES_PARAMETERS " granularity leaf "

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/diff",
     .parameters = SAMPLES "per counter confidence min_change limit",
     .handle = get_verdict},
    {.method = "GET", .path = "/v1/diff/flame", .parameters = SAMPLES SW_FLAME_PARAMETERS, .handle = get_flame},
};

const sw_route_group sw_diff_routes = {routes, SW_COUNT(routes)};
