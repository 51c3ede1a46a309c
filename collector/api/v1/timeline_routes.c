#include "api/v1/timeline_routes.h"

#include "api/v1/profile_params.h"
#include "api/v1/query_params.h"
#include "api/v1/timeline_json.h"
#include "query/timeline/contention_flame.h"

#define USUAL_LIMIT 100

static sw_status read_span_order(const sw_request *request, sw_span_order *order, sw_error *error)
{
    static const char *const choices[SW_SPAN_ORDERS + 1] = {
        [SW_SPANS_BY_SELF_WALL] = "self_wall",
        [SW_SPANS_BY_WALL] = "wall",
        [SW_SPANS_BY_SELF_CPU] = "self_cpu",
        [SW_SPANS_BY_CPU] = "cpu",
        [SW_SPANS_BY_SELF_ALLOCATED] = "self_allocated",
        [SW_SPANS_BY_ALLOCATED] = "allocated",
        [SW_SPANS_BY_COUNT] = "count",
        [SW_SPANS_BY_MAX_WALL] = "max_wall",
    };
    size_t choice = 0;
    SW_TRY(sw_query_choice(request, "sort", choices, &choice, error));
    *order = (sw_span_order)choice;
    return SW_OK;
}

static sw_status answer(const sw_timeline_view *view, const sw_request *request, sw_query *query, sw_json_writer *json,
                        sw_error *error)
{
    sw_timeline_spec spec = {.aggregator = view->aggregator,
                             .name = sw_request_parameter(request, "name"),
                             .automatic_step = sw_slice_is(sw_request_parameter(request, "step"), "auto")};
    SW_TRY(sw_query_limit(request, USUAL_LIMIT, &spec.limit, error));
    SW_TRY(read_span_order(request, &spec.span_order, error));
    SW_TRY(sw_request_flag(request, "asynchronous", &spec.asynchronous, error));
    SW_TRY(sw_query_group_by(request, &spec.by, error));
    if (!spec.automatic_step)
        SW_TRY(sw_query_step(request, &spec.step_ns, error));

    sw_timeline timeline;
    sw_status status = sw_timeline_run(&timeline, query->scan, &spec, error);
    if (status == SW_OK)
        sw_timeline_write(&timeline, view, json);
    sw_timeline_free(&timeline);
    return status;
}

#define TIMELINE_HANDLER(kind, route)                                                                                \
    static sw_status write_##kind(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error) \
    {                                                                                                                \
        return answer(&sw_##kind##_view, request, query, json, error);                                               \
    }                                                                                                                \
    static sw_status get_##kind(const sw_request *request, sw_response *response, sw_error *error)                   \
    {                                                                                                                \
        return route(request, response, write_##kind, error);                                                        \
    }

TIMELINE_HANDLER(frames, sw_query_answer)
TIMELINE_HANDLER(spans, sw_query_answer)
TIMELINE_HANDLER(pauses, sw_query_answer)
TIMELINE_HANDLER(contention, sw_query_answer)
TIMELINE_HANDLER(counters, sw_query_answer)
TIMELINE_HANDLER(gauges, sw_query_answer)
TIMELINE_HANDLER(marks, sw_query_answer)
TIMELINE_HANDLER(crashes, sw_query_answer_crashes)

static sw_status write_contention_flame(const sw_request *request, sw_query *query, sw_json_writer *json,
                                        sw_error *error)
{
    bool main_thread_only = false;
    SW_TRY(sw_request_flag(request, "main_thread", &main_thread_only, error));
    sw_profile profile;
    sw_status status = sw_contention_profile(query->scan, main_thread_only, &profile, error);
    sw_json_put_text(json, "type", "blocked");
    sw_json_put_text(json, "unit", "nanoseconds");
    if (status == SW_OK)
        status = sw_flame_draw(request, &profile, NULL, json, error);
    sw_profile_free(&profile);
    return status;
}

static sw_status get_contention_flame(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_query_answer(request, response, write_contention_flame, error);
}

#define SHARED SW_SELECTION_PARAMETERS " group_by* step limit"

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/frames", .parameters = SHARED, .handle = get_frames},
    {.method = "GET", .path = "/v1/spans", .parameters = SHARED " name sort asynchronous", .handle = get_spans},
    {.method = "GET", .path = "/v1/pauses", .parameters = SHARED " name", .handle = get_pauses},
    {.method = "GET", .path = "/v1/contention", .parameters = SHARED, .handle = get_contention},
    {.method = "GET",
     .path = "/v1/contention/flame",
     .parameters = SW_SELECTION_PARAMETERS " " SW_FLAME_PARAMETERS " main_thread",
     .handle = get_contention_flame},
    {.method = "GET", .path = "/v1/counters", .parameters = SHARED " name", .handle = get_counters},
    {.method = "GET", .path = "/v1/gauges", .parameters = SHARED " name", .handle = get_gauges},
    {.method = "GET", .path = "/v1/marks", .parameters = SHARED " name", .handle = get_marks},
    {.method = "GET", .path = "/v1/crashes/counts", .parameters = SHARED " name", .handle = get_crashes},
};

const sw_route_group sw_timeline_routes = {routes, SW_COUNT(routes)};
