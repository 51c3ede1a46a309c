#include "http/reply.h"

#include <ctype.h>
#include <stdio.h>

#include "base/memory.h"
#include "encoding/json/writer.h"

#define PROBLEM_TYPE "application/problem+json"

static unsigned http_status_of(sw_status status)
{
    switch (status) {
    case SW_ERR_MALFORMED:
        return MHD_HTTP_BAD_REQUEST;
    case SW_ERR_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case SW_ERR_CONFLICT:
        return MHD_HTTP_CONFLICT;
    case SW_ERR_LIMIT:
        return MHD_HTTP_CONTENT_TOO_LARGE;
    case SW_ERR_UNSUPPORTED:
        return MHD_HTTP_UNSUPPORTED_MEDIA_TYPE;
    case SW_ERR_MEMORY:
    case SW_ERR_BUSY:
    case SW_ERR_IO:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

void sw_response_fail(sw_response *response, sw_status status, sw_error *error)
{
    const sw_budget *budget = sw_budget_entered();
    if (status == SW_ERR_MEMORY && budget && budget->can_never_fit)
        status = SW_FAIL(error, SW_ERR_LIMIT,
                         "this request alone needs most, or more, of the %zu MiB that --max-memory leaves for requests",
                         sw_share_bytes(SW_SHARE_REQUESTS) >> 20);
    sw_response_set_problem(response, http_status_of(status), error->detail);
}

void sw_response_set_problem(sw_response *response, unsigned http_status, const char *detail)
{
    sw_buffer_free(&response->body);
    *response = (sw_response){.status = http_status, .content_type = PROBLEM_TYPE};
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_put_text(&json, "title", MHD_get_reason_phrase_for(http_status));
    sw_json_put_integer(&json, "status", http_status);
    sw_json_put_text(&json, "detail", detail);
    sw_json_close_object(&json);
    sw_json_end(&json);
}

static struct MHD_Response *take_body(sw_response *response)
{
    static const char no_memory[] = "{\"title\":\"Service Unavailable\",\"status\":503,\"detail\":\"not enough memory "
                                    "is free under --max-memory\"}";
    sw_buffer body = response->body;
    response->body = (sw_buffer){0};
    if (body.failed) {
        sw_buffer_free(&body);
        *response = (sw_response){.status = MHD_HTTP_SERVICE_UNAVAILABLE, .content_type = PROBLEM_TYPE};
        return MHD_create_response_from_buffer(sizeof no_memory - 1, (void *)no_memory, MHD_RESPMEM_PERSISTENT);
    }
    struct MHD_Response *reply = MHD_create_response_from_buffer_with_free_callback(body.size, body.data, sw_free);
    if (!reply)
        sw_buffer_free(&body);
    return reply;
}

static void add_download_name(struct MHD_Response *reply, sw_response *response)
{
    response->download_name[sizeof response->download_name - 1] = '\0';
    for (char *at = response->download_name; *at; at++) {
        if (!isalnum((unsigned char)*at) && *at != '.' && *at != '-')
            *at = '_';
    }
    char value[sizeof response->download_name + 32];
    snprintf(value, sizeof value, "attachment; filename=\"%s\"", response->download_name);
    MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_DISPOSITION, value);
}

static void add_cors(struct MHD_Response *reply, struct MHD_Connection *connection, const char *origin)
{
    MHD_add_response_header(reply, "Access-Control-Allow-Origin", origin);
    MHD_add_response_header(reply, "Access-Control-Expose-Headers", "Retry-After, X-Sentry-Rate-Limits");
    MHD_add_response_header(reply, MHD_HTTP_HEADER_VARY, "Origin");
    const char *asked = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Access-Control-Request-Headers");
    if (asked) {
        MHD_add_response_header(reply, "Access-Control-Allow-Headers", asked);
        MHD_add_response_header(reply, "Access-Control-Max-Age", "7200");
    }
}

enum MHD_Result sw_reply_send(struct MHD_Connection *connection, sw_response *response, sw_reply_extras extras)
{
    struct MHD_Response *reply = take_body(response);
    if (!reply)
        return MHD_NO;
    MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, response->content_type);
    /* Bodies quote users' text, which a browser must never take for a page. */
    MHD_add_response_header(reply, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    if (response->download_name[0])
        add_download_name(reply, response);
    if (response->status == MHD_HTTP_SERVICE_UNAVAILABLE || response->status == MHD_HTTP_TOO_MANY_REQUESTS) {
        char seconds[16];
        snprintf(seconds, sizeof seconds, "%u", SW_MAX(extras.retry_seconds, 1));
        MHD_add_response_header(reply, MHD_HTTP_HEADER_RETRY_AFTER, seconds);
    }
    /* Never Basic: a browser would remember the password, and send it along for any page. */
    if (response->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(reply, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (extras.cors_origin)
        add_cors(reply, connection, extras.cors_origin);
    if (response->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(reply, MHD_HTTP_HEADER_ALLOW, extras.allowed_methods);
    for (size_t i = 0; i < SW_COUNT(response->headers) && response->headers[i].name; i++)
        MHD_add_response_header(reply, response->headers[i].name, response->headers[i].value);
    if (extras.close)
        MHD_add_response_header(reply, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result = MHD_queue_response(connection, response->status, reply);
    MHD_destroy_response(reply);
    return result;
}
