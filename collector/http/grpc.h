/* gRPC's unary calls, for the routes with `takes_grpc`. The exchange takes a message out of its frame, and puts the
 * reply into one, so a route sees the bare protobuf that Connect and OTLP over HTTP send. */
#pragma once

#include "encoding/inflate.h"
#include "http/route.h"

#define SW_GRPC_PREFIX_BYTES 5

/* A zeroed one has received nothing. */
typedef struct {
    int64_t deadline_ns; /* the caller's, on sw_clock_monotonic; 0 for none */
    uint8_t prefix[SW_GRPC_PREFIX_BYTES];
    size_t prefix_size;
    uint32_t message_size; /* once the prefix is whole */
    size_t received;       /* of the message */
} sw_grpc_call;

/* Whether the Content-Type is gRPC's, with any codec. gRPC-Web's is not. */
bool sw_grpc_is_named_by(sw_slice content_type);

/* Reads the head. `route` may be NULL. */
sw_status sw_grpc_begin(sw_grpc_call *call, const sw_route *route, const sw_request *request, int64_t now_ns,
                        sw_error *error);

/* Leaves of a piece of the body what belongs to the message, and adds the message's compression to `codings`. */
sw_status sw_grpc_take(sw_grpc_call *call, const sw_request *request, sw_slice *bytes, sw_content_codings *codings,
                       sw_error *error);

/* At the body's end. */
sw_status sw_grpc_check_whole(const sw_grpc_call *call, sw_error *error);

/* Sends the response's body as the reply's message, taking it. If that has failed, the response becomes a 503. */
bool sw_grpc_send(sw_channel *channel, sw_response *response);

/* Sends the status that an HTTP status stands for. `retry_seconds` is for a 429 or 503, and 0 means soon. */
bool sw_grpc_refuse(const sw_grpc_call *call, sw_channel *channel, unsigned http_status, const char *detail,
                    unsigned retry_seconds);
