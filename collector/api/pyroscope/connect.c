#include "api/pyroscope/connect.h"

#include <strings.h>

#include "encoding/json/writer.h"
#include "encoding/protobuf/to_json.h"

static const char *const content_types[] = {
    [SW_CONNECT_PROTO] = "application/proto", [SW_CONNECT_JSON] = "application/json"};

/* Whether a header's value is this word, in any case and with any parameters. */
static bool header_is(const sw_request *request, const char *name, const char *word)
{
    sw_slice value = sw_request_header(request, name);
    size_t size = strlen(word);
    return value.size >= size && strncasecmp((const char *)value.data, word, size) == 0 &&
           (value.size == size || value.data[size] == ';' || value.data[size] == ' ');
}

static bool find_encoding(const sw_request *request, sw_connect_encoding *encoding)
{
    *encoding = header_is(request, "Content-Type", content_types[SW_CONNECT_JSON]) ? SW_CONNECT_JSON : SW_CONNECT_PROTO;
    return request->is_grpc || header_is(request, "Content-Type", content_types[*encoding]);
}

sw_status sw_connect_receive(const sw_request *request, sw_response *response, sw_connect_encoding *encoding,
                             sw_error *error)
{
    if (!find_encoding(request, encoding))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "Content-Type is \"%.*s\"; a Connect call sends application/proto or application/json, and gRPC "
                       "needs HTTP/2",
                       SW_QUOTE(sw_request_header(request, "Content-Type")));
    response->content_type = content_types[*encoding];
    return SW_OK;
}

sw_status sw_connect_serve(const sw_request *request, sw_response *response, const sw_connect_messages *messages,
                           sw_connect_method *method, void *context, sw_error *error)
{
    sw_connect_encoding encoding;
    SW_TRY(sw_connect_receive(request, response, &encoding, error));
    sw_slice body = sw_buffer_slice(request->body);
    if (encoding == SW_CONNECT_PROTO)
        return method(request, body, context, &response->body, error);
    sw_buffer wire = {0};
    sw_buffer reply = {0};
    sw_status status = body.size ? sw_proto_from_json(body, messages->request, &wire, error) : SW_OK;
    if (status == SW_OK)
        status = method(request, sw_buffer_slice(&wire), context, &reply, error);
    if (status == SW_OK && !reply.failed)
        sw_proto_to_json(sw_buffer_slice(&reply), messages->reply, &response->body);
    response->body.failed |= reply.failed;
    sw_buffer_free(&wire);
    sw_buffer_free(&reply);
    return status;
}

void sw_connect_reply_empty(sw_connect_encoding encoding, sw_response *response)
{
    if (encoding == SW_CONNECT_JSON)
        sw_buffer_put(&response->body, sw_text("{}"));
}

void sw_connect_refuse(const sw_request *request, const char *detail, sw_response *response)
{
    /* Senders retry a 429, which is pointless for what is past a limit: that keeps its 413. */
    static const struct {
        unsigned given;
        unsigned sent;
        const char *code;
    } codes[] = {
        {400, 400, "invalid_argument"},
        {401, 401, "unauthenticated"},
        {403, 403, "permission_denied"},
        {404, 404, "not_found"},
        {408, 504, "deadline_exceeded"},
        {409, 409, "already_exists"},
        {413, 413, "invalid_argument"},
        {415, 501, "unimplemented"},
        {429, 429, "resource_exhausted"},
        {503, 503, "unavailable"},
        {0, 500, "internal"},
    };
    size_t at = 0;
    while (codes[at].given && codes[at].given != response->status)
        at++;
    /* The protocol keeps 415 for a content type that is not its own. */
    sw_connect_encoding encoding;
    if (response->status != 415 || find_encoding(request, &encoding))
        response->status = codes[at].sent;
    response->content_type = content_types[SW_CONNECT_JSON];

    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_put_text(&json, "code", codes[at].code);
    sw_json_put_text(&json, "message", detail);
    sw_json_close_object(&json);
    sw_json_end(&json);
}
