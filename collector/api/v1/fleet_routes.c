/* What functions and libraries cost across services. */
#include <math.h>

#include "api/route_table.h"
#include "api/v1/list_params.h"
#include "api/v1/query_params.h"
#include "query/fleet/fleet.h"

#define USUAL_LIMIT 100
#define LEFT_OUT_NAMED_MAX 20

static double cores_of(const sw_fleet *fleet, sw_sum time_ns)
{
    return fleet->totals.length_ns ? (double)time_ns / (double)fleet->totals.length_ns : NAN;
}

static void write_cost(const sw_fleet *fleet, sw_cost cost, sw_json_writer *json)
{
    sw_json_put_integer(json, "self", cost.self);
    sw_json_put_integer(json, "total", cost.total);
    sw_json_put_real(json, "self_cores", cores_of(fleet, cost.self));
    sw_json_put_real(json, "total_cores", cores_of(fleet, cost.total));
}

static void write_function(sw_function_words function, sw_json_writer *json)
{
    sw_json_put_string(json, "name", function.name);
    if (function.file.size)
        sw_json_put_string(json, "file", function.file);
    if (function.line)
        sw_json_put_integer(json, "line", function.line);
    if (function.column)
        sw_json_put_integer(json, "column", function.column);
}

static void write_row(const sw_fleet_spec *spec, const sw_fleet *fleet, const sw_fleet_row *row, sw_json_writer *json)
{
    sw_json_open_object(json, NULL);
    if (spec->list == SW_FLEET_SERVICES) {
        sw_json_put_string(json, SW_SERVICE_LABEL, row->service);
        sw_json_put_real(json, "share", (double)row->cost.total / (double)row->service_total);
        if (row->function.name.size) {
            sw_json_open_object(json, "function");
            write_function(row->function, json);
            sw_json_close_object(json);
        }
    } else {
        if (spec->list == SW_FLEET_FUNCTIONS)
            write_function(row->function, json);
        if (row->library.size)
            sw_json_put_string(json, "library", row->library);
        else
            sw_json_put_null(json, "library");
        sw_json_put_integer(json, "services", row->services);
    }
    write_cost(fleet, row->cost, json);
    sw_json_close_object(json);
}

static void write_totals(const sw_fleet *fleet, sw_json_writer *json)
{
    const sw_fleet_totals *totals = &fleet->totals;
    sw_json_open_object(json, "fleet");
    sw_json_put_integer(json, "total", totals->total);
    sw_json_put_real(json, "cores", cores_of(fleet, totals->total));
    sw_json_put_integer(json, "duration_ns", totals->length_ns);
    sw_json_put_integer(json, "services", totals->service_count);
    sw_json_put_integer(json, "left_out_count", totals->left_out.count);
    sw_json_open_array(json, "left_out");
    for (size_t i = 0; i < totals->left_out.count && i < LEFT_OUT_NAMED_MAX; i++) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, SW_SERVICE_LABEL, totals->left_out.items[i].service);
        sw_json_put_text(json, "type", totals->left_out.items[i].type);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    sw_json_close_object(json);
}

static sw_status read_spec(const sw_request *request, sw_fleet_spec *spec, sw_error *error)
{
    sw_code_filter *filter = &spec->filter;
    filter->library = sw_request_parameter(request, "library");
    filter->function = sw_request_parameter(request, "function");
    filter->file = sw_request_parameter(request, "file");
    SW_TRY(sw_request_flag(request, "exact", &filter->is_exact, error));
    SW_TRY(sw_request_listing(request, sw_fleet_columns[spec->list], USUAL_LIMIT, &spec->listing, error));
    if (filter->library.size && !sw_library_parse_id(filter->library, &(sw_library){0}))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "parameter library: \"%.*s\" is not as /v1/fleet/libraries gives one, such as native:libc.so",
                       SW_QUOTE(filter->library));
    return SW_OK;
}

static sw_status answer(sw_fleet_list list, const sw_request *request, sw_query *query, sw_json_writer *json,
                        sw_error *error)
{
    static const char *const members[SW_FLEET_LISTS][2] = {
        {"functions", "function_count"}, {"libraries", "library_count"}, {"services", "service_count"}};
    sw_fleet_spec spec = {.list = list};
    SW_TRY(read_spec(request, &spec, error));
    sw_fleet fleet = {0};
    sw_status status = sw_fleet_query(query->scan, &spec, &fleet, error);
    if (status == SW_OK) {
        write_totals(&fleet, json);
        if (list == SW_FLEET_SERVICES)
            write_cost(&fleet, fleet.chosen, json);
        sw_json_put_integer(json, members[list][1], fleet.row_count);
        sw_json_open_array(json, members[list][0]);
        for (size_t i = 0; i < fleet.rows.count; i++)
            write_row(&spec, &fleet, &fleet.rows.items[i], json);
        sw_json_close_array(json);
    }
    sw_fleet_free(&fleet);
    return status;
}

static sw_status answer_functions(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    return answer(SW_FLEET_FUNCTIONS, request, query, json, error);
}

static sw_status answer_libraries(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    return answer(SW_FLEET_LIBRARIES, request, query, json, error);
}

static sw_status answer_services(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    return answer(SW_FLEET_SERVICES, request, query, json, error);
}

SW_QUERY_ROUTE(functions)
SW_QUERY_ROUTE(libraries)
SW_QUERY_ROUTE(services)

#define LIST SW_SELECTION_PARAMETERS " " SW_LIST_PARAMETERS

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/fleet/functions", .parameters = LIST " library", .handle = get_functions},
    {.method = "GET", .path = "/v1/fleet/libraries", .parameters = LIST, .handle = get_libraries},
    {.method = "GET",
     .path = "/v1/fleet/services",
     .parameters = LIST " library function file exact",
     .handle = get_services},
};

const sw_route_group sw_fleet_routes = {routes, SW_COUNT(routes)};
