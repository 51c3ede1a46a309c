/* GET /v1/session: what the request's token or sign-in allows. */
#include "api/collector.h"
#include "api/route_table.h"
#include "encoding/json/writer.h"

static sw_status get_session(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)error;
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_put_bool(&json, "tokens", request->collector->options.access.tokens != NULL);
    if (request->user.size)
        sw_json_put_string(&json, "user", request->user);
    sw_json_put_string(&json, "tenant", request->tenant);
    sw_json_open_array(&json, "scopes");
    for (unsigned scope = SW_SCOPE_UPLOAD; scope < SW_SCOPE_ANY; scope <<= 1) {
        if (request->scopes & scope)
            sw_json_put_text(&json, NULL, sw_scope_name(scope));
    }
    sw_json_close_array(&json);
    sw_json_close_object(&json);
    sw_json_end(&json);
    return SW_OK;
}

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/session", .handle = get_session, .kind = SW_ROUTE_QUICK, .scope = SW_SCOPE_ANY},
};

const sw_route_group sw_session_routes = {routes, SW_COUNT(routes)};
