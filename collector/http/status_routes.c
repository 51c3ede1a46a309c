#include "http/status_routes.h"

#include "base/version.h"
#include "http/collector.h"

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
    if (request->collector->stopping)
        return SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping");
    if (!sw_store_get_stats(request->store).writable)
        return SW_FAIL(error, SW_ERR_IO, "the last write to the journal failed");
    return get_health(request, response, error);
}

static sw_status get_metrics(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)error;
    response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    sw_metrics_write(request->collector, &response->body);
    return SW_OK;
}

static const char page_start[] = "<!doctype html>\n"
                                 "<html lang=en>\n"
                                 "<meta charset=utf-8>\n"
                                 "<meta name=viewport content='width=device-width'>\n"
                                 "<meta name=color-scheme content='light dark'>\n"
                                 "<title>Stackwell</title>\n"
                                 "<body style='font: 16px/1.5 system-ui; max-width: 46em; margin: 3em auto'>\n"
                                 "<h1>Stackwell " SW_VERSION "</h1>\n"
                                 "<p>This is a continuous-profiling collector.\n";

static const char page_end[] =
    "<p>To send it a profile and see the hottest functions, with this page's address as URL:\n"
    "<pre>stackwell push cpu.pb.gz --service api --server URL\n"
    "stackwell top --service api --server URL</pre>\n"
    "<p>Or, with curl:\n"
    "<pre>curl --data-binary @cpu.pb.gz 'URL/v1/ingest?service=api'\n"
    "curl 'URL/v1/top?type=cpu&amp;from=0'</pre>\n"
    "<p>What it holds: <a href='v1/recordings?from=0'>recordings</a>,\n"
    "<a href='v1/labels/service_name/values?from=0'>services</a>,\n"
    "<a href='v1/types?from=0'>sample types</a>. How it is doing: <a href='metrics'>metrics</a>.\n";

static sw_status get_page(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)error;
    response->content_type = "text/html; charset=utf-8";
    sw_buffer_put(&response->body, sw_text(page_start));
    sw_identity recording;
    if (sw_identity_parse(sw_request_parameter(request, "recording"), &recording)) {
        char id[SW_IDENTITY_TEXT_SIZE];
        sw_identity_format(recording, id);
        sw_buffer_printf(&response->body, "<p><b>Open recording <a href='v1/recordings/%s'>%s</a>.</b>\n", id, id);
    }
    sw_buffer_put(&response->body, sw_text(page_end));
    return SW_OK;
}

static const sw_route routes[] = {
    {.method = "GET", .path = "/healthz", .parameters = "*", .handle = get_health, .kind = SW_ROUTE_QUICK},
    {.method = "GET", .path = "/readyz", .parameters = "*", .handle = get_readiness, .kind = SW_ROUTE_QUICK},
    {.method = "GET", .path = "/metrics", .parameters = "*", .handle = get_metrics, .kind = SW_ROUTE_QUICK},
    {.method = "GET", .path = "/", .parameters = "*", .handle = get_page, .kind = SW_ROUTE_QUICK},
};

const sw_route_group sw_status_routes = {routes, SW_COUNT(routes)};
