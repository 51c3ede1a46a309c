/* What lies between a protocol, HTTP/1.1 in http1/ or HTTP/2 in http2/, and the server. A transport hands each request
 * to an exchange (exchange.h), together with a channel: the way back to the peer, be that a connection or a stream in
 * one. */
#pragma once

#include <sys/types.h>

#include "base/slice.h"

/* Of a header or a query parameter. Each is followed by a NUL. */
typedef struct {
    sw_slice name;
    sw_slice value;
} sw_parameter;

typedef enum {
    SW_FIELDS_HEADERS,
    SW_FIELDS_QUERY, /* still percent-encoded, but with spaces for "+" */
} sw_field_kind;

/* A list of them ends with one that has no name. */
typedef struct {
    const char *name;
    const char *value;
} sw_header;

#define SW_STREAM_END (-1)

/* A body that is written as time goes on. Both functions run on the connection's thread. */
typedef struct {
    /* The bytes that it wrote, or SW_STREAM_END. With none to give yet, it suspends the channel and returns 0. */
    ssize_t (*read)(void *context, char *out, size_t capacity);
    void (*close)(void *context); /* called exactly once, however the reply ends */
    void *context;
} sw_stream;

typedef struct {
    unsigned status;
    const sw_header *headers; /* the transport copies both lists */
    const sw_header *trailers;
    sw_slice body;
    void (*free_body)(void *data); /* NULL for one that is never freed */
    sw_stream stream;              /* in place of the body, if it has a `read` */
    bool close;                    /* the connection is to take no further request */
} sw_reply;

typedef struct sw_channel sw_channel;

/* Only `resume` and `peer_has_left` may be called off the connection's thread, and only while it is suspended. */
struct sw_channel {
    /* Returns how many the request has, and with an `out` also lists them. Their text lives as long as the request. */
    size_t (*list_fields)(sw_channel *channel, sw_field_kind kind, sw_parameter *out);

    /* Between the two the transport calls neither the exchange nor its stream, and does not end the request. */
    void (*suspend)(sw_channel *channel);
    void (*resume)(sw_channel *channel);

    /* Takes over the body or the stream, also when it fails. */
    bool (*send)(sw_channel *channel, const sw_reply *reply);

    /* When the transport is to drop the request, on sw_clock_monotonic; 0 for never. */
    void (*set_deadline)(sw_channel *channel, int64_t deadline_ns);

    /* Cheap enough to ask often, from several threads. It may notice late. */
    bool (*peer_has_left)(sw_channel *channel);

    /* Then a body need not state its size, a reply may be sent in the middle of one, and it may carry gRPC. */
    bool is_http2;

    int socket; /* only to ask who the peer is */
};
