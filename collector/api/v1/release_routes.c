/* The releases of services. */
#include "api/route_table.h"
#include "api/v1/query_params.h"
#include "watch/service/release_verdict.h"

#define USUAL_LIMIT 100
#define JUDGED_MAX 20

static void write_side(const sw_release_verdict *verdict, size_t side, sw_json_writer *json)
{
    sw_json_open_object(json, sw_side_name(side));
    sw_json_put_integer(json, "from_ns", verdict->ranges[side].from_ns);
    sw_json_put_integer(json, "until_ns", verdict->ranges[side].until_ns);
    sw_json_close_object(json);
}

static void write_comparison(const sw_release_verdict *verdict, sw_json_writer *json)
{
    const sw_diff *diff = &verdict->diff;
    sw_json_open_object(json, "comparison");
    sw_json_put_text(json, "verdict", sw_diff_verdict_names[diff->verdict]);
    sw_json_put_text(json, "reason", diff->reason.detail);
    sw_json_put_real(json, "regression", diff->regression);
    sw_json_put_text(json, "type", verdict->type);
    if (diff->spec.counter.size)
        sw_json_put_string(json, "counter", diff->spec.counter);
    sw_json_put_bool(json, "complete", sw_coverage_is_complete(&diff->coverage));
    for (size_t side = 0; side < SW_SIDES; side++)
        write_side(verdict, side, json);
    sw_json_close_object(json);
}

static void write_release(const sw_listed_release *release, const sw_release_verdict *verdict, sw_json_writer *json)
{
    sw_json_open_object(json, NULL);
    sw_json_put_string(json, SW_SERVICE_LABEL, release->service);
    sw_json_put_string(json, "version", release->life.version);
    sw_json_put_integer(json, "first_ns", release->life.first_ns);
    sw_json_put_integer(json, "last_ns", release->life.last_ns);
    sw_json_put_integer(json, "instances", release->instances);
    if (release->previous.version.size)
        sw_json_put_string(json, "previous", release->previous.version);
    else
        sw_json_put_null(json, "previous");
    if (verdict->type)
        write_comparison(verdict, json);
    sw_json_close_object(json);
}

static sw_status answer_releases(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    int64_t offset = 0;
    bool wants_verdicts = false;
    SW_TRY(sw_request_flag(request, "verdicts", &wants_verdicts, error));
    SW_TRY(sw_query_limit(request, wants_verdicts ? JUDGED_MAX : USUAL_LIMIT, &limit, error));
    if (wants_verdicts && limit > JUDGED_MAX)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter limit: with verdicts it is from 1 to %d", JUDGED_MAX);
    SW_TRY(sw_request_integer(request, "offset", 0, INT64_MAX, &offset, error));
    sw_release_list list = {0};
    sw_status status = sw_release_list_query(query->scan, (size_t)offset, limit, &list, error);
    sw_json_put_integer(json, "release_count", list.count);
    sw_json_open_array(json, "releases");
    for (size_t i = 0; status == SW_OK && i < list.releases.count; i++) {
        sw_release_verdict verdict = {0};
        if (wants_verdicts)
            status = sw_release_verdict_find(&verdict, &query->selection, sw_request_parameter(request, "selector"),
                                             &list.releases.items[i], error);
        if (status == SW_OK)
            write_release(&list.releases.items[i], &verdict, json);
        sw_release_verdict_free(&verdict);
    }
    sw_json_close_array(json);
    sw_release_list_free(&list);
    return status;
}

SW_QUERY_ROUTE(releases)

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/releases",
     .parameters = SW_SELECTION_PARAMETERS " limit offset verdicts",
     .handle = get_releases},
};

const sw_route_group sw_release_routes = {routes, SW_COUNT(routes)};
