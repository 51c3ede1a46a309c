/* What a service's requests cost, and where its memory grows. */
#include "api/route_table.h"
#include "api/v1/list_params.h"
#include "api/v1/query_params.h"
#include "watch/service/memory_growth.h"
#include "watch/service/route_costs.h"

#define USUAL_LIMIT 100

static void write_measured(sw_range range, bool is_cut, sw_json_writer *json)
{
    sw_json_open_object(json, "measured");
    sw_json_put_integer(json, "from_ns", range.from_ns);
    sw_json_put_integer(json, "until_ns", range.until_ns);
    sw_json_put_bool(json, "cut", is_cut);
    sw_json_close_object(json);
}

static void put_text_or_null(sw_json_writer *json, const char *name, sw_slice text)
{
    if (text.size)
        sw_json_put_string(json, name, text);
    else
        sw_json_put_null(json, name);
}

static void write_route_cost(sw_route_cost cost, double per_request, sw_json_writer *json)
{
    sw_json_put_integer(json, "cpu", cost.cpu_ns);
    sw_json_put_integer(json, "requests", cost.requests);
    sw_json_put_real(json, "cpu_per_request", per_request);
}

static sw_status answer_routes(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_route_costs costs = {0};
    sw_list_page page = {0};
    sw_status status = sw_route_costs_query(query->scan, &costs, error);
    sw_list_rows rows = sw_route_costs_rows(&costs);
    if (status == SW_OK)
        status = sw_request_page(request, &rows, USUAL_LIMIT, &page, error);
    write_measured(costs.range, costs.is_cut, json);
    put_text_or_null(json, "counter", sw_buffer_slice(&costs.counter));
    write_route_cost(costs.all, sw_route_cost_per_request(costs.all), json);
    sw_json_put_integer(json, "route_count", page.total);
    sw_json_open_array(json, "routes");
    for (size_t i = 0; i < page.rows.count; i++) {
        size_t row = page.rows.items[i];
        sw_json_open_object(json, NULL);
        put_text_or_null(json, "route", costs.routes.keys.items[row]);
        write_route_cost(costs.costs.items[row], sw_route_costs_per_request(&costs, row), json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    sw_list_page_free(&page);
    sw_route_costs_free(&costs);
    return status;
}

static void write_site(const sw_grower *site, sw_json_writer *json)
{
    sw_json_open_object(json, NULL);
    sw_json_put_string(json, "name", site->name);
    sw_json_put_real(json, "bytes_per_hour", site->rate * SW_HOUR / SW_SECOND);
    sw_json_put_real(json, "bytes", site->amount);
    sw_json_put_bool(json, "steady", site->instances > 0);
    sw_json_close_object(json);
}

static sw_status answer_growth(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_memory_growth found = {0};
    sw_list_page page = {0};
    sw_status status = sw_memory_growth_query(query->scan, &found, error);
    sw_list_rows rows = sw_memory_growth_rows(&found);
    if (status == SW_OK)
        status = sw_request_page(request, &rows, USUAL_LIMIT, &page, error);
    write_measured(found.range, found.is_cut, json);
    sw_json_put_integer(json, "snapshots", found.growth.snapshots);
    sw_json_put_integer(json, "instances", found.growth.instances);
    sw_json_put_integer(json, "examined", found.growth.examined);
    sw_json_put_integer(json, "site_count", page.total);
    sw_json_open_array(json, "sites");
    for (size_t i = 0; i < page.rows.count; i++)
        write_site(&found.growth.growers.items[page.rows.items[i]], json);
    sw_json_close_array(json);
    sw_list_page_free(&page);
    sw_growth_free(&found.growth);
    return status;
}

SW_QUERY_ROUTE(routes)
SW_QUERY_ROUTE(growth)

#define LIST SW_SELECTION_PARAMETERS " " SW_LIST_PARAMETERS

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/routes", .parameters = LIST, .handle = get_routes},
    {.method = "GET", .path = "/v1/growth", .parameters = LIST, .handle = get_growth},
};

const sw_route_group sw_cost_routes = {routes, SW_COUNT(routes)};
