/* OTLP's profiles over HTTP and gRPC. */
#include <strings.h>

#include "api/route_table.h"
#include "encoding/json/writer.h"
#include "encoding/protobuf/wire.h"
#include "http/upload.h"

enum {
    RESPONSE_PARTIAL_SUCCESS = 1,
    PARTIAL_SUCCESS_MESSAGE = 2,
    STATUS_MESSAGE = 2
};

static bool content_type_starts_with(const sw_request *request, const char *start)
{
    return strncasecmp((const char *)sw_request_header(request, "Content-Type").data, start, strlen(start)) == 0;
}

/* Gives the reply the request's encoding, and returns whether that is JSON. */
static bool choose_encoding(const sw_request *request, sw_response *response)
{
    bool is_json = content_type_starts_with(request, "application/json");
    response->content_type = is_json ? "application/json" : "application/x-protobuf";
    return is_json;
}

static sw_status decode(const void *context, sw_incoming *upload, sw_error *error)
{
    const sw_request *request = context;
    size_t bytes_max = request->inflated_bytes_max;
    SW_TRY(sw_decode_inflate(&upload->body, bytes_max, error));
    /* In protobuf, a request with no profiles has no bytes. */
    if (upload->body.size == 0)
        return sw_decoded_hold_nothing(&upload->decoded, error);
    return sw_decode_upload(&upload->body, &upload->options, bytes_max, &upload->decoded, error);
}

static sw_status prepare(const sw_request *request, sw_incoming *upload, sw_error *error)
{
    upload->decode = decode;
    upload->options.format = sw_text("otlp");
    if (!request->is_grpc && content_type_starts_with(request, "application/grpc"))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "gRPC is served only over HTTP/2, and gRPC-Web is not served");
    return SW_OK;
}

static const char *first_warning(const sw_decoded *decoded)
{
    for (; decoded; decoded = decoded->next) {
        /* OTLP calls an empty request a plain success. */
        if (decoded->recording->warnings.count > 0 && !decoded->recording->holds_nothing)
            return decoded->recording->warnings.items[0];
    }
    return NULL;
}

/* A partial success that rejects nothing is how OTLP warns. */
static void answer(const sw_request *request, const sw_incoming *upload, sw_response *response)
{
    const char *warning = first_warning(&upload->decoded);
    if (choose_encoding(request, response)) {
        sw_json_writer json;
        sw_json_begin(&json, &response->body);
        sw_json_open_object(&json, NULL);
        if (warning) {
            sw_json_open_object(&json, "partialSuccess");
            sw_json_put_text(&json, "errorMessage", warning);
            sw_json_close_object(&json);
        }
        sw_json_close_object(&json);
        sw_json_end(&json);
    } else if (warning) {
        sw_buffer partial = {0};
        sw_wire_put_bytes(&partial, PARTIAL_SUCCESS_MESSAGE, sw_text(warning));
        sw_wire_put_message(&response->body, RESPONSE_PARTIAL_SUCCESS, &partial);
        sw_buffer_free(&partial);
    }
}

/* A google.rpc.Status, whose message the sender logs. */
static void refuse(const sw_request *request, const char *detail, sw_response *response)
{
    if (!choose_encoding(request, response)) {
        sw_wire_put_bytes(&response->body, STATUS_MESSAGE, sw_text(detail));
        return;
    }
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_put_text(&json, "message", detail);
    sw_json_close_object(&json);
    sw_json_end(&json);
}

static const sw_upload_protocol protocol = {prepare, answer};

#define EXPORT_AT(at) \
    .method = "POST", .path = (at), .parameters = "*", .kind = SW_ROUTE_UPLOAD, .upload = &protocol, .refuse = refuse

static const sw_route routes[] = {
    {EXPORT_AT("/v1development/profiles")},
    {EXPORT_AT("/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"), .takes_grpc = true},
};

const sw_route_group sw_otlp_routes = {routes, SW_COUNT(routes)};
