#include "api/v1/profile_routes.h"

#include <stdio.h>

#include "api/v1/cohort_params.h"
#include "api/v1/profile_params.h"
#include "formats/export/folded.h"
#include "formats/export/pprof.h"
#include "formats/export/speedscope.h"
#include "query/inventory/inventory.h"
#include "query/profile/export.h"
#include "query/profile/lines.h"
#include "query/profile/profile_query.h"
#include "query/profile/series.h"
#include "query/profile/top.h"

#define TOP_LIMIT_DEFAULT 100
#define NAME_LIMIT_DEFAULT 1000

/* Reads `type`, `leaf` and the cohort, and fills the profile. If there is a `json`, it says what was found. */
static sw_status build_profile(const sw_request *request, sw_query *query, sw_detail detail, sw_profile *profile,
                               sw_sample_type *found, sw_json_writer *json, sw_error *error)
{
    sw_slice type;
    sw_cohort *cohort = NULL;
    SW_TRY(sw_profile_begin(request, detail, profile, error));
    SW_TRY(sw_query_type(request, query, &type, error));
    SW_TRY(sw_cohort_open(request, query->scan, &cohort, error));

    sw_status status = sw_profile_query(query->scan, type, sw_cohort_filter(cohort), profile, found, error);
    if (status == SW_OK && json) {
        sw_type_write(found, json);
        sw_cohort_write(cohort, json);
    }
    sw_cohort_close(cohort);
    return status;
}

typedef sw_status profile_view(const sw_request *request, const sw_profile *profile, sw_json_writer *json,
                               sw_error *error);

static sw_status show_profile(const sw_request *request, sw_query *query, sw_detail detail, profile_view *view,
                              sw_json_writer *json, sw_error *error)
{
    sw_profile profile;
    sw_sample_type type;
    sw_status status = build_profile(request, query, detail, &profile, &type, json, error);
    if (status == SW_OK)
        status = view(request, &profile, json, error);
    sw_profile_free(&profile);
    return status;
}

static sw_status view_top(const sw_request *request, const sw_profile *profile, sw_json_writer *json, sw_error *error)
{
    static const char *const orders[] = {[SW_TOP_BY_SELF] = "self", [SW_TOP_BY_TOTAL] = "total", NULL};
    size_t order = 0;
    size_t limit = 0;
    SW_TRY(sw_query_choice(request, "sort", orders, &order, error));
    SW_TRY(sw_query_limit(request, TOP_LIMIT_DEFAULT, &limit, error));

    sw_top top = {0};
    sw_status status = sw_top_build(profile, (sw_top_order)order, &top, error);
    sw_json_put_integer(json, "total", sw_profile_scale(profile, profile->total));
    sw_json_put_integer(json, "function_count", top.count);
    if (status == SW_OK)
        sw_top_write(profile, &top, limit, json);
    SW_VEC_FREE(&top);
    return status;
}

static sw_status write_top(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_detail detail = SW_DETAIL_FUNCTIONS;
    SW_TRY(sw_query_granularity(request, &detail, error));
    return show_profile(request, query, detail, view_top, json, error);
}

sw_status sw_flame_answer(const sw_request *request, const sw_profile *profile, sw_json_writer *json, sw_error *error)
{
    return sw_flame_draw(request, profile, NULL, json, error);
}

static sw_status write_flame(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_detail detail = SW_DETAIL_FUNCTIONS;
    SW_TRY(sw_query_granularity(request, &detail, error));
    return show_profile(request, query, detail, sw_flame_answer, json, error);
}

static sw_status view_lines(const sw_request *request, const sw_profile *profile, sw_json_writer *json, sw_error *error)
{
    return sw_lines_write(profile, sw_request_parameter(request, "function"), sw_request_parameter(request, "file"),
                          json, error);
}

static sw_status write_lines(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    if (sw_request_parameter(request, "function").size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter function is missing; it takes a name that /v1/top shows");
    return show_profile(request, query, SW_DETAIL_LINES, view_lines, json, error);
}

static sw_status write_series(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    static const char *const measures[] = {"total", "self", NULL};
    sw_series_options options = {.function = sw_request_parameter(request, "function")};
    size_t measure = 0;
    sw_cohort *cohort = NULL;
    SW_TRY(sw_query_choice(request, "measure", measures, &measure, error));
    options.self = measure == 1;
    if (options.self && options.function.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter measure: self needs a function, as in function=main");
    SW_TRY(sw_query_limit(request, 0, &options.limit, error));
    SW_TRY(sw_query_step(request, &options.step_ns, error));
    SW_TRY(sw_query_group_by(request, &options.group_by, error));
    SW_TRY(sw_query_type(request, query, &options.type, error));
    SW_TRY(sw_cohort_open(request, query->scan, &cohort, error));

    options.filter = sw_cohort_filter(cohort);
    sw_status status = sw_series_write(query->scan, &options, json, error);
    sw_cohort_write(cohort, json);
    sw_cohort_close(cohort);
    return status;
}

static sw_status write_folded(const sw_recording *recording, sw_buffer *out, sw_error *error)
{
    return sw_folded_write(recording, 0, out, error);
}

static sw_status write_speedscope(const sw_recording *recording, sw_buffer *out, sw_error *error)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    const sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    const sw_sample_type *type = &recording->layout.types[0];
    sw_sum *values = sw_alloc(symbols->stacks.count, sizeof *values);
    if (!values)
        return SW_FAIL_MEMORY(error);
    for (size_t row = 0; row < samples->rows; row++)
        values[sw_table_ref(samples, SW_SAMPLE_STACK, row)] += sw_table_number(samples, SW_SAMPLE_VALUES, row);
    sw_speedscope_write_merged(symbols, values, symbols->stacks.count, 1, type->name, type->unit, out);
    sw_free(values);
    return out->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

typedef struct {
    sw_status (*write)(const sw_recording *recording, sw_buffer *out, sw_error *error);
    sw_detail detail;
    const char *content_type;
    const char *suffix;
} export_format;

static const char *const export_names[] = {"pprof", "folded", "speedscope", NULL};
static const export_format export_formats[] = {
    {sw_pprof_write, SW_DETAIL_EVERYTHING, "application/octet-stream", "pb.gz"},
    {write_folded, SW_DETAIL_FUNCTIONS, "text/plain; charset=utf-8", "folded"},
    {write_speedscope, SW_DETAIL_EVERYTHING, "application/json", "speedscope.json"},
};

static sw_status build_export(const sw_request *request, sw_query *query, sw_detail detail, sw_recording *recording,
                              sw_error *error)
{
    sw_profile profile;
    sw_sample_type type;
    sw_status status = build_profile(request, query, detail, &profile, &type, NULL, error);
    if (status == SW_OK)
        status = sw_profile_to_recording(&profile, type, recording, error);
    sw_profile_free(&profile);

    sw_range range = query->selection.range;
    if (range.from_ns > 0) {
        recording->start_ns = range.from_ns;
        recording->duration_ns = range.until_ns - range.from_ns;
    }
    return status;
}

static sw_status get_export(const sw_request *request, sw_response *response, sw_error *error)
{
    size_t choice = 0;
    SW_TRY(sw_query_choice(request, "format", export_names, &choice, error));
    const export_format *format = &export_formats[choice];
    sw_recording *recording = sw_recording_create();
    if (!recording)
        return SW_FAIL_MEMORY(error);

    sw_query query;
    sw_status status = sw_query_open(&query, request, error);
    if (status == SW_OK)
        status = build_export(request, &query, format->detail, recording, error);
    /* A file has no place for coverage, so it must not lack data silently. */
    bool partial = false;
    if (status == SW_OK)
        status = sw_request_flag(request, "partial", &partial, error);
    if (status == SW_OK && !partial && query.coverage.unreadable.keys.count)
        status = SW_FAIL(error, SW_ERR_CORRUPT, "%.*s cannot be read; add partial=true to export the rest",
                         SW_QUOTE(query.coverage.unreadable.keys.items[0]));
    sw_query_close(&query);

    if (status == SW_OK) {
        status = format->write(recording, &response->body, error);
        response->content_type = format->content_type;
        (void)snprintf(response->download_name, sizeof response->download_name, "%.64s.%s",
                       (const char *)recording->layout.types[0].name.data, format->suffix);
    }
    sw_recording_destroy(recording);
    return status;
}

static sw_status write_types(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    SW_TRY(sw_query_limit(request, NAME_LIMIT_DEFAULT, &limit, error));
    return sw_inventory_write_types(query->scan, limit, json, error);
}

static sw_status write_names(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    SW_TRY(sw_query_limit(request, NAME_LIMIT_DEFAULT, &limit, error));
    return sw_inventory_write_names(query->scan, limit, json, error);
}

static sw_status write_values(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    SW_TRY(sw_query_limit(request, NAME_LIMIT_DEFAULT, &limit, error));
    return sw_inventory_write_values(query->scan, request->path_part, limit, json, error);
}

#define JSON_ROUTE(name)                                                                           \
    static sw_status get_##name(const sw_request *request, sw_response *response, sw_error *error) \
    {                                                                                              \
        return sw_query_answer(request, response, write_##name, error);                            \
    }

JSON_ROUTE(top)
JSON_ROUTE(flame)
JSON_ROUTE(lines)
JSON_ROUTE(series)
JSON_ROUTE(types)
JSON_ROUTE(names)
JSON_ROUTE(values)

#define SAMPLES SW_SELECTION_PARAMETERS " type " SW_COHORT_PARAMETERS
#define LISTING SW_SELECTION_PARAMETERS " limit"

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/top", .parameters = SAMPLES " limit sort granularity leaf", .handle = get_top},
    {.method = "GET",
     .path = "/v1/flame",
     .parameters = SAMPLES " granularity leaf " SW_FLAME_PARAMETERS,
     .handle = get_flame},
    {.method = "GET", .path = "/v1/lines", .parameters = SAMPLES " function file leaf", .handle = get_lines},
    {.method = "GET",
     .path = "/v1/series",
     .parameters = SAMPLES " step group_by* function measure limit",
     .handle = get_series},
    {.method = "GET", .path = "/v1/export", .parameters = SAMPLES " format leaf partial", .handle = get_export},
    {.method = "GET", .path = "/v1/types", .parameters = LISTING, .handle = get_types},
    {.method = "GET", .path = "/v1/labels", .parameters = LISTING, .handle = get_names},
    {.method = "GET", .path = "/v1/labels/{}/values", .parameters = LISTING, .handle = get_values},
};

const sw_route_group sw_profile_routes = {routes, SW_COUNT(routes)};
