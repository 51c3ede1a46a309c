/* Pyroscope's push service, over Connect and gRPC. */
#include "api/pyroscope/connect.h"
#include "api/route_table.h"
#include "formats/pyroscope/push.h"
#include "http/upload.h"

static sw_status decode(const void *context, sw_incoming *upload, sw_error *error)
{
    const sw_request *request = context;
    sw_connect_encoding encoding = SW_CONNECT_PROTO;
    SW_TRY(sw_connect_receive(request, &(sw_response){0}, &encoding, error));
    sw_status status = sw_pyroscope_push_decode(sw_buffer_slice(&upload->body), encoding == SW_CONNECT_JSON,
                                                &upload->options, request->inflated_bytes_max, &upload->decoded, error);
    sw_buffer_free(&upload->body);
    return status;
}

static sw_status prepare(const sw_request *request, sw_incoming *upload, sw_error *error)
{
    upload->decode = decode;
    sw_connect_encoding encoding;
    return sw_connect_receive(request, &(sw_response){0}, &encoding, error);
}

/* Without the request's content type in the reply, Alloy sends a stored profile again. */
static void answer(const sw_request *request, const sw_incoming *upload, sw_response *response)
{
    (void)upload;
    sw_connect_encoding encoding = SW_CONNECT_PROTO;
    if (sw_connect_receive(request, response, &encoding, &(sw_error){0}) == SW_OK)
        sw_connect_reply_empty(encoding, response);
}

static const sw_upload_protocol protocol = {prepare, answer};

#define PUSH_AT(at)                                                                                      \
    {                                                                                                    \
        .method = "POST", .path = (at), .parameters = "*", .kind = SW_ROUTE_UPLOAD, .upload = &protocol, \
        .takes_grpc = true, .refuse = sw_connect_refuse                                                  \
    }

/* Senders append their path to the address that they are given, which may end in a prefix. */
static const sw_route routes[] = {PUSH_AT("/push.v1.PusherService/Push"), PUSH_AT("/{}/push.v1.PusherService/Push")};

const sw_route_group sw_connect_push_routes = {routes, SW_COUNT(routes)};
