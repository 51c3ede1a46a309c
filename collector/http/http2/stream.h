/* A stream, which is the channel of one request. It lives until nghttp2 is done with it and it is not suspended, so a
 * request that was reset keeps its place for as long as it is worked on. */
#pragma once

#include <nghttp2/nghttp2.h>
#include <sys/queue.h>

#include "http/http2/fields.h"
#include "http/http2/session.h"

/* What the streams of one connection share. */
typedef struct {
    const sw_transport_options *options;
    int socket;
    nghttp2_session *library;
    sw_http2_waker *wake;
    void *wake_context;
    LIST_HEAD(, sw_http2_stream) all;
    size_t count;
    int64_t idle_since_ns; /* when a stream last ended */
} sw_http2_streams;

typedef struct sw_http2_stream {
    sw_channel channel; /* first, so that a channel leads to its stream */
    sw_http2_streams *owner;
    LIST_ENTRY(sw_http2_stream) link;
    int32_t id;
    sw_http2_fields head;
    sw_exchange *exchange;

    bool has_reply;
    sw_reply reply; /* without its lists */
    size_t sent;    /* of its body */
    sw_buffer trailers;

    int64_t deadline_ns;
    int64_t active_ns; /* when it last got further */
    bool is_suspended;
    atomic_bool is_resumed;
    atomic_bool is_closed; /* nghttp2 no longer leads to it */
} sw_http2_stream;

/* NULL if there is no place for it. */
sw_http2_stream *sw_http2_stream_open(sw_http2_streams *streams, int32_t id);

/* Any of the following may free the stream. */

void sw_http2_stream_end_head(sw_http2_stream *stream);
void sw_http2_stream_take_body(sw_http2_stream *stream, sw_slice bytes);
void sw_http2_stream_end_body(sw_http2_stream *stream);

/* Does nothing unless it was resumed. */
void sw_http2_stream_go_on(sw_http2_stream *stream);

void sw_http2_stream_check_deadlines(sw_http2_stream *stream, int64_t now_ns);

/* Closes it and tells the peer. */
void sw_http2_stream_reset(sw_http2_stream *stream, nghttp2_error_code code);
void sw_http2_stream_close(sw_http2_stream *stream);
