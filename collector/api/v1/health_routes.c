/* The health of releases. */
#include "api/route_table.h"
#include "api/v1/query_params.h"
#include "crash/health/health.h"

#define USUAL_LIMIT 100

static void put_share_without(sw_json_writer *json, const char *name, sw_sum crashed, sw_sum all)
{
    if (all)
        sw_json_put_real(json, name, (double)(all - crashed) / (double)all);
    else
        sw_json_put_null(json, name);
}

static void write_release(const sw_release_health *release, sw_json_writer *json)
{
    sw_json_open_object(json, NULL);
    sw_json_put_string(json, SW_SERVICE_LABEL, release->service);
    if (release->version.size)
        sw_json_put_string(json, "version", release->version);
    else
        sw_json_put_null(json, "version");
    sw_json_put_text(json, "source", release->from_instances ? "instances" : "sessions");
    sw_sum sessions = 0;
    for (sw_session_status status = 0; status < SW_SESSION_STATUSES; status++) {
        sw_json_put_integer(json, sw_session_status_names[status], release->sessions[status]);
        sessions += release->sessions[status];
    }
    sw_json_put_integer(json, "sessions", sessions);
    put_share_without(json, "crash_free_sessions", release->sessions[SW_SESSION_CRASHED], sessions);
    sw_json_put_integer(json, "users", release->users);
    sw_json_put_integer(json, "crashed_users", release->crashed_users);
    put_share_without(json, "crash_free_users", release->crashed_users, release->users);
    sw_json_close_object(json);
}

static sw_status answer_health(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    SW_TRY(sw_query_limit(request, USUAL_LIMIT, &limit, error));
    sw_health health = {0};
    sw_status status = sw_health_query(query->scan, &health, error);
    sw_json_put_integer(json, "release_count", health.releases.count);
    sw_json_open_array(json, "releases");
    for (size_t i = 0; status == SW_OK && i < health.releases.count && i < limit; i++)
        write_release(&health.releases.items[i], json);
    sw_json_close_array(json);
    sw_health_free(&health);
    return status;
}

SW_QUERY_ROUTE(health)

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/releases/health",
     .parameters = SW_SELECTION_PARAMETERS " limit",
     .handle = get_health},
};

const sw_route_group sw_health_routes = {routes, SW_COUNT(routes)};
