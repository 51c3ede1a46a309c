/* /v1/services. */
#include <math.h>

#include "api/route_table.h"
#include "api/v1/list_params.h"
#include "api/v1/query_params.h"
#include "base/clock.h"
#include "query/inventory/services.h"

#define USUAL_LIMIT 100
#define HIGHEST_MAX 20
#define LIMIT_WITH_POINTS 500

typedef struct {
    sw_services services;
    sw_list_page page;
    sw_list_page highest[SW_MEASURES];
    size_t having[SW_MEASURES];
} reply;

static bool has_figure(const sw_service *service, size_t measure)
{
    return measure == SW_MEASURE_CRASHES ? service->figures[measure] > 0 : !isnan(service->figures[measure]);
}

static void write_points(const sw_service *service, size_t measure, const char *member, sw_json_writer *json)
{
    sw_json_open_array(json, member);
    for (size_t i = 0; i < service->points[measure].count; i++) {
        sw_json_open_array(json, NULL);
        sw_json_put_integer(json, NULL, service->points[measure].items[i].time_ns / SW_SECOND);
        sw_json_put_real(json, NULL, service->points[measure].items[i].value);
        sw_json_close_array(json);
    }
    sw_json_close_array(json);
}

/* With the points of the measures in `traced` (SW_BIT). */
static void write_services(const sw_services *services, const sw_list_page *page, uint32_t traced, sw_json_writer *json)
{
    sw_json_open_array(json, "services");
    for (size_t i = 0; i < page->rows.count; i++) {
        const sw_service *service = &services->items.items[page->rows.items[i]];
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "name", service->name);
        for (size_t measure = 0; measure < SW_MEASURE_CRASHES; measure++)
            sw_json_put_real(json, sw_service_columns[measure], service->figures[measure]);
        sw_json_put_integer(json, "crashes", (int64_t)service->figures[SW_MEASURE_CRASHES]);
        if (service->memory_source.size)
            sw_json_put_string(json, "memory_source", service->memory_source);
        else
            sw_json_put_null(json, "memory_source");
        if (traced) {
            sw_json_open_object(json, "points");
            for (size_t measure = 0; measure < SW_MEASURES; measure++) {
                if (traced & SW_BIT(measure))
                    write_points(service, measure, sw_service_columns[measure], json);
            }
            sw_json_close_object(json);
        }
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_reply(const reply *made, bool has_highest, bool has_points, sw_json_writer *json)
{
    sw_json_put_integer(json, "service_count", made->page.total);
    sw_json_put_integer(json, "selected_count", made->services.items.count);
    write_services(&made->services, &made->page, has_points ? SW_ALL_BITS : 0, json);
    if (has_points)
        sw_json_put_integer(json, "step_ns", made->services.step_ns);
    if (!has_highest)
        return;
    sw_json_open_object(json, "highest");
    for (size_t measure = 0; measure < SW_MEASURES; measure++) {
        sw_json_open_object(json, sw_service_columns[measure]);
        sw_json_put_integer(json, "service_count", made->having[measure]);
        write_services(&made->services, &made->highest[measure], has_points ? SW_BIT(measure) : 0, json);
        sw_json_close_object(json);
    }
    sw_json_close_object(json);
}

static sw_status make_page(reply *made, const sw_listing *listing, sw_list_page *page, sw_error *error)
{
    sw_list_rows rows = sw_services_rows(&made->services);
    SW_TRY(sw_list_page_make(&rows, listing, page, error));
    for (size_t i = 0; i < page->rows.count; i++)
        made->services.items.items[page->rows.items[i]].wants_points = true;
    return SW_OK;
}

static sw_status make_reply(const sw_request *request, sw_scan *scan, reply *made, sw_json_writer *json,
                            sw_error *error)
{
    sw_listing listing;
    int64_t highest = 0;
    bool has_points = false;
    SW_TRY(sw_request_listing(request, sw_service_columns, USUAL_LIMIT, &listing, error));
    SW_TRY(sw_request_integer(request, "highest", 0, HIGHEST_MAX, &highest, error));
    SW_TRY(sw_request_flag(request, "points", &has_points, error));
    if (has_points && listing.limit > LIMIT_WITH_POINTS)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter limit: with points, it is from 1 to %d", LIMIT_WITH_POINTS);

    SW_TRY(sw_services_query(scan, &made->services, error));
    SW_TRY(make_page(made, &listing, &made->page, error));
    for (size_t measure = 0; highest && measure < SW_MEASURES; measure++) {
        for (size_t i = 0; i < made->services.items.count; i++)
            made->having[measure] += has_figure(&made->services.items.items[i], measure);
        sw_listing first = {.order = measure, .limit = SW_MIN((size_t)highest, made->having[measure])};
        SW_TRY(make_page(made, &first, &made->highest[measure], error));
    }
    if (has_points)
        SW_TRY(sw_services_add_points(scan, &made->services, error));
    write_reply(made, highest > 0, has_points, json);
    return SW_OK;
}

static sw_status answer_services(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    reply made = {0};
    sw_status status = make_reply(request, query->scan, &made, json, error);
    sw_services_free(&made.services);
    sw_list_page_free(&made.page);
    for (size_t measure = 0; measure < SW_MEASURES; measure++)
        sw_list_page_free(&made.highest[measure]);
    return status;
}

static sw_status get_services(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_query_answer_crashes(request, response, answer_services, error);
}

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/services",
     .parameters = SW_SELECTION_PARAMETERS " " SW_LIST_PARAMETERS " points highest",
     .handle = get_services},
};

const sw_route_group sw_service_routes = {routes, SW_COUNT(routes)};
