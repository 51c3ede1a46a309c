/* The health of releases. */
#include <math.h>

#include "api/route_table.h"
#include "api/v1/list_params.h"
#include "api/v1/query_params.h"
#include "crash/health/health.h"

#define USUAL_LIMIT 100

enum {
    RELEASE,
    SERVICE,
    VERSION,
    SESSIONS,
    CRASHED,
    CRASH_FREE_SESSIONS,
    USERS,
    CRASH_FREE_USERS
};

static sw_sum sessions_of(const sw_release_health *release)
{
    sw_sum sessions = 0;
    for (sw_session_status status = 0; status < SW_SESSION_STATUSES; status++)
        sessions += release->sessions[status];
    return sessions;
}

/* NAN if there are none at all. */
static double share_without(sw_sum crashed, sw_sum all)
{
    return all ? (double)(all - crashed) / (double)all : NAN;
}

static sw_cell cell_of(const void *context, size_t row, size_t column)
{
    const sw_release_health *release = (const sw_release_health *)context + row;
    const sw_cell cells[] = {[RELEASE] = sw_cell_integer(-(int64_t)row),
                             [SERVICE] = sw_cell_text(release->service),
                             [VERSION] = sw_cell_text(release->version),
                             [SESSIONS] = sw_cell_real((double)sessions_of(release)),
                             [CRASHED] = sw_cell_real((double)release->sessions[SW_SESSION_CRASHED]),
                             [CRASH_FREE_SESSIONS] = sw_cell_real(
                                 share_without(release->sessions[SW_SESSION_CRASHED], sessions_of(release))),
                             [USERS] = sw_cell_integer(release->users ? release->users : SW_ABSENT),
                             [CRASH_FREE_USERS] = sw_cell_real(share_without(release->crashed_users, release->users))};
    return cells[column];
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
    for (sw_session_status status = 0; status < SW_SESSION_STATUSES; status++)
        sw_json_put_integer(json, sw_session_status_names[status], release->sessions[status]);
    sw_sum sessions = sessions_of(release);
    sw_json_put_integer(json, "sessions", sessions);
    sw_json_put_real(json, "crash_free_sessions", share_without(release->sessions[SW_SESSION_CRASHED], sessions));
    sw_json_put_integer(json, "users", release->users);
    sw_json_put_integer(json, "crashed_users", release->crashed_users);
    sw_json_put_real(json, "crash_free_users", share_without(release->crashed_users, release->users));
    sw_json_close_object(json);
}

static sw_status answer_health(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    static const char *const columns[] = {[RELEASE] = "release",
                                          [SERVICE] = "service",
                                          [VERSION] = "version",
                                          [SESSIONS] = "sessions",
                                          [CRASHED] = "crashed",
                                          [CRASH_FREE_SESSIONS] = "crash_free_sessions",
                                          [USERS] = "users",
                                          [CRASH_FREE_USERS] = "crash_free_users",
                                          NULL};
    sw_health health = {0};
    sw_list_page page = {0};
    sw_status status = sw_health_query(query->scan, &health, error);
    sw_list_rows rows = {health.releases.items, health.releases.count, columns, cell_of};
    if (status == SW_OK)
        status = sw_request_page(request, &rows, USUAL_LIMIT, &page, error);
    sw_json_put_integer(json, "release_count", page.total);
    sw_json_open_array(json, "releases");
    for (size_t i = 0; status == SW_OK && i < page.rows.count; i++)
        write_release(&health.releases.items[page.rows.items[i]], json);
    sw_json_close_array(json);
    sw_list_page_free(&page);
    sw_health_free(&health);
    return status;
}

SW_QUERY_ROUTE(health)

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/releases/health",
     .parameters = SW_SELECTION_PARAMETERS " " SW_LIST_PARAMETERS,
     .handle = get_health},
};

const sw_route_group sw_health_routes = {routes, SW_COUNT(routes)};
