#include "api/v1/profile_routes.h"

#include <stdio.h>

#include "api/v1/cohort_params.h"
#include "api/v1/list_params.h"
#include "api/v1/profile_json.h"
#include "api/v1/profile_params.h"
#include "formats/export/folded.h"
#include "formats/export/pprof.h"
#include "formats/export/speedscope.h"
#include "model/crash_words.h"
#include "query/inventory/inventory.h"
#include "query/inventory/releases.h"
#include "query/profile/export.h"

#define LIST_LIMIT_DEFAULT 100
#define NAME_LIMIT_DEFAULT 1000

/* Reads `type`, and opens the cohort that filters the samples. */
static sw_status read_samples(const sw_request *request, sw_query *query, sw_slice *type,
                              const sw_sample_filter **filter, sw_error *error)
{
    sw_cohort_spec cohort;
    SW_TRY(sw_query_type(request, query, type, error));
    SW_TRY(sw_cohort_read(request, &cohort, error));
    SW_TRY(sw_cohort_build(query->scan, &cohort, &query->cohort, error));
    *filter = sw_cohort_filter(query->cohort);
    return SW_OK;
}

/* The parameters of the other views have been refused by the route's list, so they read as their defaults. */
static sw_status read_spec(const sw_request *request, sw_query *query, sw_profile_spec *spec, sw_error *error)
{
    SW_TRY(sw_query_detail(request, &spec->detail, &spec->script_leaves, error));
    SW_TRY(read_samples(request, query, &spec->type, &spec->filter, error));
    return sw_flame_spec_read(request, &spec->flame, error);
}

static void write_top(const sw_profile_view *view, const sw_listing *listing, sw_json_writer *json)
{
    sw_top page = {0};
    if (listing->offset < view->top.count)
        page = (sw_top){.items = view->top.items + listing->offset, .count = view->top.count - listing->offset};
    sw_json_put_integer(json, "total", sw_profile_scale(&view->profile, view->profile.total));
    sw_json_put_integer(json, "function_count", view->top_count);
    sw_top_write(&view->profile, &page, listing->limit, json);
}

static sw_status write_lines(const sw_request *request, const sw_profile_view *view, sw_json_writer *json,
                             sw_error *error)
{
    sw_list_rows rows = sw_lines_rows(&view->lines);
    sw_list_page page;
    sw_status status = sw_request_page(request, &rows, SIZE_MAX, &page, error);
    sw_json_put_string(json, "function", sw_request_parameter(request, "function"));
    sw_lines_write(&view->profile, &view->lines, &page, json);
    sw_list_page_free(&page);
    return status;
}

static sw_status answer_view(const sw_request *request, sw_query *query, sw_profile_spec spec, sw_json_writer *json,
                             sw_error *error)
{
    sw_profile_view view = {0};
    sw_status status = read_spec(request, query, &spec, error);
    if (status == SW_OK)
        status = sw_profile_view_query(query->scan, &spec, &view, error);
    if (status == SW_OK) {
        sw_type_write(&view.type, json);
        sw_cohort_write(query->cohort, json);
        if (query->selection.spread)
            sw_json_put_integer(json, "spread_uploads", view.profile.spread_uploads);
        if (spec.kind == SW_PROFILE_VIEW_TOP)
            write_top(&view, &spec.top, json);
        else if (spec.kind == SW_PROFILE_VIEW_LINES)
            status = write_lines(request, &view, json, error);
        else
            sw_flame_write(&view.flame, json);
    }
    sw_profile_view_free(&view);
    SW_VEC_FREE(&spec.flame.root);
    return status;
}

static sw_status answer_top(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    static const char *const orders[] = {
        [SW_TOP_BY_SELF] = "self", [SW_TOP_BY_TOTAL] = "total", [SW_TOP_BY_NAME] = "function", NULL};
    sw_profile_spec spec = {.kind = SW_PROFILE_VIEW_TOP};
    SW_TRY(sw_request_listing(request, orders, LIST_LIMIT_DEFAULT, &spec.top, error));
    return answer_view(request, query, spec, json, error);
}

static sw_status answer_flame(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    return answer_view(request, query, (sw_profile_spec){.kind = SW_PROFILE_VIEW_FLAME}, json, error);
}

static sw_status answer_lines(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_lines_spec lines = {sw_request_parameter(request, "function"), sw_request_parameter(request, "file")};
    if (lines.function.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter function is missing; it takes a name that /v1/top shows");
    sw_profile_spec spec = {.kind = SW_PROFILE_VIEW_LINES, .detail = SW_DETAIL_LINES, .lines = lines};
    return answer_view(request, query, spec, json, error);
}

static sw_status answer_series(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    static const char *const measures[] = {"total", "self", NULL};
    sw_series_spec spec = {.function = sw_request_parameter(request, "function")};
    size_t measure = 0;
    SW_TRY(sw_query_choice(request, "measure", measures, &measure, error));
    spec.self = measure == 1;
    if (spec.self && spec.function.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter measure: self needs a function, as in function=main");
    SW_TRY(sw_query_limit(request, 0, &spec.limit, error));
    SW_TRY(sw_query_step(request, &spec.step_ns, error));
    SW_TRY(sw_query_group_by(request, &spec.group_by, error));
    SW_TRY(read_samples(request, query, &spec.type, &spec.filter, error));

    sw_series series = {0};
    sw_status status = sw_series_build(query->scan, &spec, &series, error);
    if (status == SW_OK) {
        sw_series_write(&series, json);
        sw_cohort_write(query->cohort, json);
    }
    sw_series_free(&series);
    return status;
}

static sw_status answer_breakdown(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_series_spec spec = {0};
    sw_listing listing;
    SW_TRY(sw_query_group_by(request, &spec.group_by, error));
    if (spec.group_by.count == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter group_by is missing, as in group_by=route");
    SW_TRY(sw_request_listing(request, sw_breakdown_columns, LIST_LIMIT_DEFAULT, &listing, error));
    SW_TRY(read_samples(request, query, &spec.type, &spec.filter, error));

    sw_breakdown breakdown = {0};
    sw_status status = sw_breakdown_build(query->scan, &spec, &listing, &breakdown, error);
    if (status == SW_OK) {
        sw_breakdown_write(&breakdown, json);
        sw_cohort_write(query->cohort, json);
    }
    sw_breakdown_free(&breakdown);
    return status;
}

static sw_status answer_heat_map(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_slice type;
    const sw_sample_filter *filter = NULL;
    SW_TRY(read_samples(request, query, &type, &filter, error));
    sw_heat_map map = {0};
    sw_status status = sw_heat_map_build(query->scan, type, filter, &map, error);
    if (status == SW_OK) {
        sw_heat_map_write(&map, json);
        sw_cohort_write(query->cohort, json);
    }
    sw_heat_map_free(&map);
    return status;
}

static sw_status write_folded(const sw_recording *recording, sw_buffer *out, sw_error *error)
{
    return sw_folded_write(recording, 0, out, error);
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
    {sw_speedscope_write_sums, SW_DETAIL_EVERYTHING, "application/json", "speedscope.json"},
};

static sw_status build_export(const sw_request *request, sw_query *query, sw_detail detail, sw_recording *recording,
                              sw_error *error)
{
    sw_profile_spec spec = {.detail = detail};
    bool partial = false;
    SW_TRY(sw_query_open(query, request, error));
    SW_TRY(sw_query_detail(request, &spec.detail, &spec.script_leaves, error));
    SW_TRY(read_samples(request, query, &spec.type, &spec.filter, error));
    SW_TRY(sw_request_flag(request, "partial", &partial, error));
    SW_TRY(sw_profile_export(query->scan, &spec, recording, error));
    return partial ? SW_OK : sw_query_check_readable(query, "add partial=true to export the rest", error);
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
    sw_status status = build_export(request, &query, format->detail, recording, error);
    if (status == SW_OK)
        sw_response_set_complete(response, sw_coverage_is_complete(&query.coverage));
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

static sw_status answer_types(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    SW_TRY(sw_query_limit(request, NAME_LIMIT_DEFAULT, &limit, error));
    sw_type_set types = {0};
    sw_status status = sw_inventory_types(query->scan, &types, error);
    if (status == SW_OK)
        sw_type_set_write(&types, limit, json);
    sw_type_set_free(&types);
    return status;
}

static sw_status answer_names(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    SW_TRY(sw_query_limit(request, NAME_LIMIT_DEFAULT, &limit, error));
    sw_key_set labels = {0};
    sw_key_set attributes = {0};
    sw_status status = sw_inventory_names(query->scan, NULL, &labels, &attributes, error);
    sw_slice search = sw_request_parameter(request, "q");
    sw_key_set_write(&labels, "labels", "label_count", search, limit, json);
    sw_key_set_write(&attributes, "attributes", "attribute_count", search, limit, json);
    sw_key_set_free(&labels);
    sw_key_set_free(&attributes);
    return status;
}

static sw_status answer_values(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    SW_TRY(sw_query_limit(request, NAME_LIMIT_DEFAULT, &limit, error));
    static const char *const orders[] = {"bytes", "release", NULL};
    size_t by_release = 0;
    SW_TRY(sw_query_choice(request, "sort", orders, &by_release, error));
    if (by_release && !sw_slice_is(request->path_part, SW_VERSION_LABEL))
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter sort: only the values of version are releases");
    sw_key_set values = {0};
    sw_status status = sw_inventory_values(query->scan, NULL, request->path_part, &values, error);
    if (status == SW_OK && by_release)
        status = sw_releases_sort(query->selection, &values, error);
    sw_key_set_write(&values, "values", "count", sw_request_parameter(request, "q"), limit, json);
    sw_key_set_free(&values);
    return status;
}

SW_QUERY_ROUTE(top)
SW_QUERY_ROUTE(flame)
SW_QUERY_ROUTE(lines)
SW_QUERY_ROUTE(series)
SW_QUERY_ROUTE(breakdown)
SW_QUERY_ROUTE(heat_map)
SW_QUERY_ROUTE(types)
SW_QUERY_ROUTE(names)
SW_QUERY_ROUTE(values)

#define SAMPLES SW_SELECTION_PARAMETERS " type " SW_COHORT_PARAMETERS
#define LISTING SW_SELECTION_PARAMETERS " spread limit"

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/top",
     .parameters = SAMPLES " spread granularity leaf " SW_LIST_PARAMETERS,
     .handle = get_top},
    {.method = "GET",
     .path = "/v1/flame",
     .parameters = SAMPLES " spread granularity leaf " SW_FLAME_PARAMETERS,
     .handle = get_flame},
    {.method = "GET",
     .path = "/v1/lines",
     .parameters = SAMPLES " spread function file leaf sort reverse offset limit",
     .handle = get_lines},
    {.method = "GET",
     .path = "/v1/series",
     .parameters = SAMPLES " step group_by* function measure limit",
     .handle = get_series},
    {.method = "GET",
     .path = "/v1/breakdown",
     .parameters = SAMPLES " spread group_by* " SW_LIST_PARAMETERS,
     .handle = get_breakdown},
    {.method = "GET", .path = "/v1/heatmap", .parameters = SAMPLES, .handle = get_heat_map},
    {.method = "GET", .path = "/v1/export", .parameters = SAMPLES " spread format leaf partial", .handle = get_export},
    {.method = "GET", .path = "/v1/types", .parameters = LISTING, .handle = get_types},
    {.method = "GET", .path = "/v1/labels", .parameters = LISTING " q", .handle = get_names},
    {.method = "GET", .path = "/v1/labels/{}/values", .parameters = LISTING " q sort", .handle = get_values},
};

const sw_route_group sw_profile_routes = {routes, SW_COUNT(routes)};
