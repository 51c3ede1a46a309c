#include "api/v1/timeline_routes.h"

#include "api/v1/list_params.h"
#include "api/v1/profile_params.h"
#include "api/v1/query_params.h"
#include "api/v1/timeline_json.h"
#include "query/timeline/contention_flame.h"
#include "query/timeline/span_flame.h"

#define USUAL_LIMIT 100
#define LISTS_MAX 7 /* contention has the most */

static sw_status read_paging(const sw_request *request, const sw_timeline_view *view, sw_timeline_paging *paging,
                             sw_error *error)
{
    const char *members[LISTS_MAX + 2] = {0};
    size_t count = 0;
    for (; view->lists[count].member; count++)
        members[count] = view->lists[count].member;
    members[count] = view->group_columns ? "groups" : NULL;
    size_t choice = 0;
    SW_TRY(sw_query_choice(request, "list", members, &choice, error));
    *paging = (sw_timeline_paging){.list = choice < count ? &view->lists[choice] : NULL,
                                   .is_alone = sw_request_parameter(request, "list").size > 0};
    const sw_timeline_columns *columns = choice < count ? view->lists[choice].columns : view->group_columns;
    return columns ? sw_request_listing(request, columns->names, USUAL_LIMIT, &paging->listing, error)
                   : sw_query_limit(request, USUAL_LIMIT, &paging->listing.limit, error);
}

static sw_status answer(const sw_timeline_view *view, const sw_request *request, sw_query *query, sw_json_writer *json,
                        sw_error *error)
{
    sw_timeline_spec spec = {.aggregator = view->aggregator,
                             .name = sw_request_parameter(request, "name"),
                             .automatic_step = sw_slice_is(sw_request_parameter(request, "step"), "auto")};
    sw_timeline_paging paging;
    SW_TRY(read_paging(request, view, &paging, error));
    spec.limit = paging.listing.limit;
    if (view == &sw_spans_view && paging.listing.order < SW_SPAN_ORDERS)
        spec.span_order = (sw_span_order)paging.listing.order;
    SW_TRY(sw_request_flag(request, "uncaused", &spec.uncaused, error));
    SW_TRY(sw_request_flag(request, "asynchronous", &spec.asynchronous, error));
    SW_TRY(sw_query_group_by(request, &spec.by, error));
    if (!spec.automatic_step)
        SW_TRY(sw_query_step(request, &spec.step_ns, error));

    sw_timeline timeline;
    sw_status status = sw_timeline_run(&timeline, query->scan, &spec, error);
    if (status == SW_OK)
        status = sw_timeline_write(&timeline, view, &paging, json, error);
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

/* Frees the profile, of which `status` is the result. */
static sw_status draw(const sw_request *request, sw_profile *profile, sw_status status, const char *type,
                      sw_json_writer *json, sw_error *error)
{
    sw_json_put_text(json, "type", type);
    sw_json_put_text(json, "unit", "nanoseconds");
    if (status == SW_OK)
        status = sw_flame_draw(request, profile, NULL, json, error);
    sw_profile_free(profile);
    return status;
}

static sw_status answer_contention_flame(const sw_request *request, sw_query *query, sw_json_writer *json,
                                         sw_error *error)
{
    bool main_thread_only = false;
    SW_TRY(sw_request_flag(request, "main_thread", &main_thread_only, error));
    sw_profile profile;
    sw_status status = sw_contention_profile(query->scan, main_thread_only, &profile, error);
    return draw(request, &profile, status, "blocked", json, error);
}

static sw_status answer_span_flame(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_profile profile;
    sw_status status = sw_span_profile(query->scan, &profile, error);
    return draw(request, &profile, status, "wall", json, error);
}

SW_QUERY_ROUTE(contention_flame)
SW_QUERY_ROUTE(span_flame)

#define SHARED SW_SELECTION_PARAMETERS " group_by* step limit"
#define LISTED SW_SELECTION_PARAMETERS " group_by* step " SW_LIST_PARAMETERS

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/frames", .parameters = LISTED " list uncaused", .handle = get_frames},
    {.method = "GET", .path = "/v1/spans", .parameters = LISTED " name asynchronous", .handle = get_spans},
    {.method = "GET",
     .path = "/v1/spans/flame",
     .parameters = SW_SELECTION_PARAMETERS " " SW_FLAME_PARAMETERS,
     .handle = get_span_flame},
    {.method = "GET", .path = "/v1/pauses", .parameters = LISTED " name", .handle = get_pauses},
    {.method = "GET", .path = "/v1/contention", .parameters = LISTED " list", .handle = get_contention},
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
