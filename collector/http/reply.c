#include "http/reply.h"

#include <ctype.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "encoding/json/writer.h"

#define PROBLEM_TYPE "application/problem+json"
/* That sw_reply_send adds to a route's own. */
#define COMMON_HEADERS_MAX 11

static const char *const titles[SW_HTTP_STATUS_END] = {
    [SW_HTTP_BAD_REQUEST] = "Bad Request",
    [SW_HTTP_UNAUTHORIZED] = "Unauthorized",
    [SW_HTTP_FORBIDDEN] = "Forbidden",
    [SW_HTTP_NOT_FOUND] = "Not Found",
    [SW_HTTP_METHOD_NOT_ALLOWED] = "Method Not Allowed",
    [SW_HTTP_CONFLICT] = "Conflict",
    [SW_HTTP_CONTENT_TOO_LARGE] = "Content Too Large",
    [SW_HTTP_UNSUPPORTED_MEDIA_TYPE] = "Unsupported Media Type",
    [SW_HTTP_TOO_MANY_REQUESTS] = "Too Many Requests",
    [SW_HTTP_HEAD_TOO_LARGE] = "Request Header Fields Too Large",
    [SW_HTTP_INTERNAL_SERVER_ERROR] = "Internal Server Error",
    [SW_HTTP_SERVICE_UNAVAILABLE] = "Service Unavailable",
};

static const unsigned http_statuses[] = {
    [SW_ERR_MALFORMED] = SW_HTTP_BAD_REQUEST,
    [SW_ERR_NOT_FOUND] = SW_HTTP_NOT_FOUND,
    [SW_ERR_CONFLICT] = SW_HTTP_CONFLICT,
    [SW_ERR_LIMIT] = SW_HTTP_CONTENT_TOO_LARGE,
    [SW_ERR_UNSUPPORTED] = SW_HTTP_UNSUPPORTED_MEDIA_TYPE,
    [SW_ERR_MEMORY] = SW_HTTP_SERVICE_UNAVAILABLE,
    [SW_ERR_BUSY] = SW_HTTP_SERVICE_UNAVAILABLE,
    [SW_ERR_IO] = SW_HTTP_SERVICE_UNAVAILABLE,
};

void sw_response_fail(sw_response *response, sw_status status, sw_error *error)
{
    const sw_budget *budget = sw_budget_entered();
    if (status == SW_ERR_MEMORY && budget && budget->can_never_fit)
        status = SW_FAIL(error, SW_ERR_LIMIT,
                         "this request alone needs most, or more, of the %zu MiB that --max-memory leaves for requests",
                         sw_share_bytes(SW_SHARE_REQUESTS) >> 20);
    bool is_mapped = (size_t)status < SW_COUNT(http_statuses) && http_statuses[status];
    sw_response_set_problem(response, is_mapped ? http_statuses[status] : SW_HTTP_INTERNAL_SERVER_ERROR, error->detail);
}

void sw_response_set_problem(sw_response *response, unsigned http_status, const char *detail)
{
    sw_buffer_free(&response->body);
    *response = (sw_response){.status = http_status, .content_type = PROBLEM_TYPE};
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_put_text(&json, "title", titles[http_status] ? titles[http_status] : "Error");
    sw_json_put_integer(&json, "status", http_status);
    sw_json_put_text(&json, "detail", detail);
    sw_json_close_object(&json);
    sw_json_end(&json);
}

static sw_reply take_body(sw_response *response)
{
    static const char no_memory[] = "{\"title\":\"Service Unavailable\",\"status\":503,\"detail\":\"not enough memory "
                                    "is free under --max-memory\"}";
    sw_buffer body = response->body;
    response->body = (sw_buffer){0};
    if (!body.failed)
        return (sw_reply){.body = {body.data, body.size}, .free_body = sw_free, .stream = response->stream};
    sw_buffer_free(&body);
    *response = (sw_response){.status = SW_HTTP_SERVICE_UNAVAILABLE, .content_type = PROBLEM_TYPE};
    return (sw_reply){.body = sw_text(no_memory)};
}

#define DISPOSITION_SIZE (4 * SW_DOWNLOAD_NAME_SIZE + 64)

/* RFC 6266: a name in safe ASCII, and if that is not the whole truth, the name in escaped UTF-8 after it. */
static const char *format_disposition(const char *given, char out[DISPOSITION_SIZE])
{
    uint8_t name[SW_DOWNLOAD_NAME_SIZE];
    size_t size = sw_utf8_repair(sw_slice_of(given, strnlen(given, SW_DOWNLOAD_NAME_SIZE)), name, sizeof name - 1);
    char plain[SW_DOWNLOAD_NAME_SIZE] = "";
    char escaped[3 * SW_DOWNLOAD_NAME_SIZE] = "";
    size_t used = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_plain = isalnum(name[i]) || name[i] == '.' || name[i] == '-';
        plain[i] = (char)(is_plain ? name[i] : '_');
        if (name[i] >= 0x80 || name[i] == ' ')
            used += (size_t)snprintf(escaped + used, sizeof escaped - used, "%%%02X", name[i]);
        else
            escaped[used++] = plain[i];
    }
    (void)snprintf(out, DISPOSITION_SIZE, "attachment; filename=\"%s\"%s%s", plain,
                   used > size ? "; filename*=UTF-8''" : "", used > size ? escaped : "");
    return out;
}

bool sw_reply_send(sw_channel *channel, sw_response *response, sw_reply_extras extras)
{
    sw_reply reply = take_body(response);
    sw_header headers[COMMON_HEADERS_MAX + SW_COUNT(response->headers) + 1] = {
        {"Content-Type", response->content_type}};
    sw_header *next = headers + 1;
    /* Bodies quote users' text, which a browser must never take for a page. */
    if (!reply.stream.read)
        *next++ = (sw_header){"X-Content-Type-Options", "nosniff"};
    char disposition[DISPOSITION_SIZE];
    if (response->download_name[0])
        *next++ = (sw_header){"Content-Disposition", format_disposition(response->download_name, disposition)};
    char seconds[16];
    if (response->status == SW_HTTP_SERVICE_UNAVAILABLE || response->status == SW_HTTP_TOO_MANY_REQUESTS) {
        snprintf(seconds, sizeof seconds, "%u", SW_MAX(extras.retry_seconds, 1));
        *next++ = (sw_header){"Retry-After", seconds};
    }
    /* Never Basic: a browser would remember the password, and send it along for any page. */
    if (response->status == SW_HTTP_UNAUTHORIZED)
        *next++ = (sw_header){"WWW-Authenticate", "Bearer"};
    if (extras.cors_origin) {
        *next++ = (sw_header){"Access-Control-Allow-Origin", extras.cors_origin};
        *next++ = (sw_header){"Access-Control-Expose-Headers", "Retry-After, X-Sentry-Rate-Limits"};
        *next++ = (sw_header){"Vary", "Origin"};
    }
    if (extras.cors_headers) {
        *next++ = (sw_header){"Access-Control-Allow-Headers", extras.cors_headers};
        *next++ = (sw_header){"Access-Control-Max-Age", "7200"};
    }
    if (response->status == SW_HTTP_METHOD_NOT_ALLOWED)
        *next++ = (sw_header){"Allow", extras.allowed_methods};
    memcpy(next, response->headers, sizeof response->headers);

    reply.status = response->status;
    reply.headers = headers;
    reply.trailers = response->trailers;
    reply.close = extras.close;
    return channel->send(channel, &reply);
}
