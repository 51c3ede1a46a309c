/* The releases of services. */
#include "api/route_table.h"
#include "api/v1/query_params.h"
#include "query/inventory/release_list.h"

#define USUAL_LIMIT 100

static void write_release(const sw_listed_release *release, sw_json_writer *json)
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
    sw_json_close_object(json);
}

static sw_status answer_releases(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    int64_t offset = 0;
    SW_TRY(sw_query_limit(request, USUAL_LIMIT, &limit, error));
    SW_TRY(sw_request_integer(request, "offset", 0, INT64_MAX, &offset, error));
    sw_release_list list = {0};
    sw_status status = sw_release_list_query(query->scan, (size_t)offset, limit, &list, error);
    sw_json_put_integer(json, "release_count", list.count);
    sw_json_open_array(json, "releases");
    for (size_t i = 0; status == SW_OK && i < list.releases.count; i++)
        write_release(&list.releases.items[i], json);
    sw_json_close_array(json);
    sw_release_list_free(&list);
    return status;
}

SW_QUERY_ROUTE(releases)

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/releases",
     .parameters = SW_SELECTION_PARAMETERS " limit offset",
     .handle = get_releases},
};

const sw_route_group sw_release_routes = {routes, SW_COUNT(routes)};
