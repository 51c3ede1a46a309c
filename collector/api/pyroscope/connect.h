/* The Connect protocol's unary calls over HTTP/1.1: a POST whose body is one bare message, in protobuf or JSON.
 *
 *     {.method = "POST", .path = "/a.v1.Service/Method", .parameters = "*", .refuse = sw_connect_refuse, ...}
 *
 * The handler calls sw_connect_receive, and appends its reply, in the same encoding, to the response's body. */
#pragma once

#include "http/route.h"

typedef enum {
    SW_CONNECT_PROTO,
    SW_CONNECT_JSON,
} sw_connect_encoding;

/* Gives the response the request's content type. Any other type, such as gRPC's, is SW_ERR_UNSUPPORTED. */
sw_status sw_connect_receive(const sw_request *request, sw_response *response, sw_connect_encoding *encoding,
                             sw_error *error);

/* The reply of a method that has nothing to say. */
void sw_connect_reply_empty(sw_connect_encoding encoding, sw_response *response);

/* A route's `refuse`: Connect's error object, with the code that the HTTP status stands for. */
void sw_connect_refuse(const sw_request *request, const char *detail, sw_response *response);
