/* The Connect protocol's unary calls: a POST whose body is one bare message, in protobuf or JSON.
 *
 *     {.method = "POST", .path = "/a.v1.Service/Method", .parameters = "*", .refuse = sw_connect_refuse, ...}
 *
 * The handler calls sw_connect_receive, and appends its reply, in the same encoding, to the response's body. With
 * `takes_grpc`, the same handler serves gRPC. */
#pragma once

#include "encoding/protobuf/from_json.h"
#include "http/route.h"

typedef enum {
    SW_CONNECT_PROTO,
    SW_CONNECT_JSON,
} sw_connect_encoding;

/* Gives the response the request's content type. Any other type is SW_ERR_UNSUPPORTED. */
sw_status sw_connect_receive(const sw_request *request, sw_response *response, sw_connect_encoding *encoding,
                             sw_error *error);

typedef struct {
    const sw_proto_field *request;
    const sw_proto_field *reply;
} sw_connect_messages;

/* Reads and writes protobuf's wire form. */
typedef sw_status sw_connect_method(const sw_request *request, sw_slice message, void *context, sw_buffer *reply,
                                    sw_error *error);

/* Receives a call and answers it by the method. JSON is translated on the way in and out. */
sw_status sw_connect_serve(const sw_request *request, sw_response *response, const sw_connect_messages *messages,
                           sw_connect_method *method, void *context, sw_error *error);

/* The reply of a method that has nothing to say. */
void sw_connect_reply_empty(sw_connect_encoding encoding, sw_response *response);

/* A route's `refuse`: Connect's error object, with the code that the HTTP status stands for. */
void sw_connect_refuse(const sw_request *request, const char *detail, sw_response *response);
