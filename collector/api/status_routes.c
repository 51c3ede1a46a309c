/* /healthz, /readyz and /metrics. */
#include "api/metrics.h"
#include "api/route_table.h"

static sw_status get_health(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)request;
    (void)error;
    response->content_type = "text/plain; charset=utf-8";
    sw_buffer_printf(&response->body, "ok\n");
    return SW_OK;
}

static sw_status get_readiness(const sw_request *request, sw_response *response, sw_error *error)
{
    if (request->collector->server.stopping)
        return SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping");
    sw_store *store = request->collector->options.store;
    if (store)
        SW_TRY(sw_store_check_ready(store, error));
    return get_health(request, response, error);
}

static sw_status get_metrics(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)error;
    response->content_type = SW_METRICS_CONTENT_TYPE;
    sw_metrics_write(request->collector, &response->body);
    return SW_OK;
}

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/healthz",
     .parameters = "*",
     .handle = get_health,
     .kind = SW_ROUTE_QUICK,
     .scope = SW_SCOPE_PUBLIC},
    {.method = "GET",
     .path = "/readyz",
     .parameters = "*",
     .handle = get_readiness,
     .kind = SW_ROUTE_QUICK,
     .scope = SW_SCOPE_PUBLIC},
    {.method = "GET", .path = "/metrics", .parameters = "*", .handle = get_metrics, .kind = SW_ROUTE_QUICK},
};

const sw_route_group sw_status_routes = {routes, SW_COUNT(routes)};
