#include "api/ui_routes.h"

#include <string.h>

#include "base/version.h"
#include "ui/assets.h"

/* Names and labels come from uploads. Even if one were taken for markup, it could neither run nor load anything. */
static const char security_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

static const char plain_page_start[] = "<!doctype html>\n"
                                       "<html lang=en>\n"
                                       "<meta charset=utf-8>\n"
                                       "<meta name=viewport content='width=device-width'>\n"
                                       "<meta name=color-scheme content='light dark'>\n"
                                       "<title>Stackwell</title>\n"
                                       "<h1>Stackwell " SW_VERSION "</h1>\n"
                                       "<p>This collector was built without its dashboard.\n";

static const char plain_page_end[] =
    "<p>To send it a profile and see the hottest functions, with this page's address as URL:\n"
    "<pre>stackwell push cpu.pb.gz --service api --server URL\n"
    "stackwell top --service api --server URL</pre>\n"
    "<p>What it holds: <a href='v1/recordings?from=0'>recordings</a>,\n"
    "<a href='v1/labels/service_name/values?from=0'>services</a>,\n"
    "<a href='v1/types?from=0'>sample types</a>. How it is doing: <a href='metrics'>metrics</a>.\n";

static void add_header(sw_response *response, const char *name, const char *value)
{
    size_t slot = 0;
    while (slot + 1 < SW_COUNT(response->headers) && response->headers[slot].name)
        slot++;
    response->headers[slot] = (sw_header){name, value};
}

static const sw_ui_asset *find_asset(sw_slice name)
{
    for (const sw_ui_asset *asset = sw_ui_assets; asset->name; asset++) {
        if (sw_slice_equal(name, sw_text(asset->name)))
            return asset;
    }
    return NULL;
}

/* A browser asks each time whether its copy is still good, so an upgrade shows at once. */
static void send_asset(const sw_request *request, const sw_ui_asset *asset, sw_response *response)
{
    response->content_type = asset->content_type;
    add_header(response, "ETag", asset->entity_tag);
    add_header(response, "Cache-Control", "no-cache");
    add_header(response, "Vary", "Accept-Encoding");
    if (strstr((const char *)sw_request_header(request, "If-None-Match").data, asset->entity_tag)) {
        response->status = 304;
    } else if (strstr((const char *)sw_request_header(request, "Accept-Encoding").data, "gzip")) {
        add_header(response, "Content-Encoding", "gzip");
        sw_buffer_put(&response->body, (sw_slice){(const uint8_t *)asset->gzipped, asset->gzipped_size});
    } else {
        sw_buffer_put(&response->body, (sw_slice){(const uint8_t *)asset->plain, asset->plain_size});
    }
}

static void send_plain_page(const sw_request *request, sw_response *response)
{
    response->content_type = "text/html; charset=utf-8";
    sw_buffer_put(&response->body, sw_text(plain_page_start));
    sw_identity recording;
    if (sw_identity_parse(sw_request_parameter(request, "recording"), &recording)) {
        char id[SW_IDENTITY_TEXT_SIZE];
        sw_identity_format(recording, id);
        sw_buffer_printf(&response->body, "<p><b>Open recording <a href='v1/recordings/%s'>%s</a>.</b>\n", id, id);
    }
    sw_buffer_put(&response->body, sw_text(plain_page_end));
}

static sw_status get_page(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)error;
    add_header(response, "Content-Security-Policy", security_policy);
    const sw_ui_asset *page = find_asset(sw_text("index.html"));
    if (page)
        send_asset(request, page, response);
    else
        send_plain_page(request, response);
    return SW_OK;
}

static sw_status get_asset(const sw_request *request, sw_response *response, sw_error *error)
{
    const sw_ui_asset *asset = find_asset(request->path_part);
    if (!asset)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "the dashboard has no file \"%.*s\"", SW_QUOTE(request->path_part));
    add_header(response, "Content-Security-Policy", security_policy);
    send_asset(request, asset, response);
    return SW_OK;
}

#define PUBLIC_FILE .method = "GET", .parameters = "*", .kind = SW_ROUTE_QUICK, .scope = SW_SCOPE_PUBLIC

static const sw_route routes[] = {
    {PUBLIC_FILE, .path = "/", .handle = get_page},
    {PUBLIC_FILE, .path = "/assets/{}", .handle = get_asset},
};

const sw_route_group sw_ui_routes = {routes, SW_COUNT(routes)};
