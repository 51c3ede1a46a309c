/* Frames that ask for nothing, such as pings, resets and settings, are cheap to send and have no limit of their own.
 * Each costs a credit, as does a stream that is turned away. Time and replies earn credits back, and a peer that has
 * none left is told ENHANCE_YOUR_CALM and is heard no more. */
#include "http/http2/session.h"

#include "base/memory.h"
#include "http/http2/stream.h"

#define STREAM_WINDOW_BYTES (4 << 20)
#define CONNECTION_WINDOW_BYTES (16 << 20)
#define CREDITS_MAX 500
#define CREDIT_INTERVAL (10 * SW_MILLISECOND)
/* gRPC's clients may answer each frame of a reply with window updates, and with a ping to measure the link. */
#define CREDITS_FOR_REPLY_FRAME 4

struct sw_http2_session {
    sw_http2_streams streams;
    int64_t credits;
    int64_t credited_ns;
    bool has_gone_away;
    bool is_deaf; /* after a fault of the peer's; only GOAWAY is still to be sent */
    bool is_closed;
};

static void earn(sw_http2_session *self, int64_t credits)
{
    self->credits = SW_MIN(self->credits + credits, CREDITS_MAX);
}

/* Returns what a callback is to. */
static int spend_credit(sw_http2_session *self)
{
    int64_t earned = (sw_clock_monotonic() - self->credited_ns) / CREDIT_INTERVAL;
    self->credited_ns += earned * CREDIT_INTERVAL;
    earn(self, earned);
    return --self->credits < 0 ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int begin_frame(nghttp2_session *library, const nghttp2_frame_hd *frame, void *context)
{
    bool ends_stream = frame->flags & NGHTTP2_FLAG_END_STREAM;
    bool is_body = frame->type == NGHTTP2_DATA && (frame->length || ends_stream);
    bool is_request =
        frame->type == NGHTTP2_HEADERS && frame->stream_id > nghttp2_session_get_last_proc_stream_id(library);
    return is_body || is_request ? 0 : spend_credit(context);
}

static int begin_headers(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    sw_http2_session *self = context;
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST && !sw_http2_stream_open(&self->streams, frame->hd.stream_id))
        nghttp2_submit_rst_stream(library, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_REFUSED_STREAM);
    return 0;
}

static int take_header(nghttp2_session *library, const nghttp2_frame *frame, const uint8_t *name, size_t name_size,
                       const uint8_t *value, size_t value_size, uint8_t flags, void *context)
{
    (void)flags;
    sw_http2_stream *stream = nghttp2_session_get_stream_user_data(library, frame->hd.stream_id);
    if (!stream)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    /* No route reads a request's trailers. */
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        sw_http2_fields_add(&stream->head, sw_slice_of(name, name_size), sw_slice_of(value, value_size));
    else
        stream->head.counted_bytes += name_size + value_size;
    /* A byte may stand for a header of 4 KiB, so one that is far past the limit is not read to its end. */
    if (stream->head.counted_bytes <= 4 * SW_HTTP2_HEAD_BYTES_MAX)
        return 0;
    sw_http2_stream_reset(stream, NGHTTP2_ENHANCE_YOUR_CALM);
    return spend_credit(context) ? NGHTTP2_ERR_CALLBACK_FAILURE : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int take_data(nghttp2_session *library, uint8_t flags, int32_t id, const uint8_t *data, size_t size,
                     void *context)
{
    (void)flags;
    (void)context;
    sw_http2_stream *stream = nghttp2_session_get_stream_user_data(library, id);
    if (stream)
        sw_http2_stream_take_body(stream, sw_slice_of(data, size));
    return 0;
}

static bool is_of_message(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
}

static int end_frame(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    (void)context;
    int32_t id = frame->hd.stream_id;
    sw_http2_stream *stream = is_of_message(frame) ? nghttp2_session_get_stream_user_data(library, id) : NULL;
    if (stream && frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        sw_http2_stream_end_head(stream);
        stream = nghttp2_session_get_stream_user_data(library, id);
    }
    if (stream && frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        sw_http2_stream_end_body(stream);
    return 0;
}

/* nghttp2 resets its stream, but would go on to pass up that stream's frames until the reset has been sent. */
static int refuse_frame(nghttp2_session *library, const nghttp2_frame *frame, int reason, void *context)
{
    (void)reason;
    sw_http2_stream *stream = nghttp2_session_get_stream_user_data(library, frame->hd.stream_id);
    if (stream)
        sw_http2_stream_close(stream);
    return spend_credit(context);
}

static int note_sent(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    sw_http2_session *self = context;
    if (frame->hd.type == NGHTTP2_RST_STREAM && frame->rst_stream.error_code != NGHTTP2_NO_ERROR)
        self->credits--;
    if (!is_of_message(frame))
        return 0;
    earn(self, CREDITS_FOR_REPLY_FRAME);
    /* The reply is whole, so the peer need not send the rest of its request. */
    int32_t id = frame->hd.stream_id;
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM && nghttp2_session_get_stream_remote_close(library, id) == 0)
        nghttp2_submit_rst_stream(library, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
    return 0;
}

static int close_stream(nghttp2_session *library, int32_t id, uint32_t code, void *context)
{
    (void)code;
    (void)context;
    sw_http2_stream *stream = nghttp2_session_get_stream_user_data(library, id);
    if (stream)
        sw_http2_stream_close(stream);
    return 0;
}

static bool start_library(sw_http2_session *self)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *option = NULL;
    bool has_started = nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0;
    if (has_started) {
        nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, begin_frame);
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, take_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, end_frame);
        nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, refuse_frame);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, note_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, close_stream);
        nghttp2_option_set_no_closed_streams(option, 1);
        has_started = nghttp2_session_server_new2(&self->streams.library, callbacks, self, option) == 0;
    }
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, SW_HTTP2_STREAMS_MAX},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, SW_HTTP2_HEAD_BYTES_MAX},
    };
    nghttp2_session *library = self->streams.library;
    return has_started && nghttp2_submit_settings(library, NGHTTP2_FLAG_NONE, settings, SW_COUNT(settings)) == 0 &&
           nghttp2_session_set_local_window_size(library, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW_BYTES) == 0;
}

sw_http2_session *sw_http2_session_create(const sw_transport_options *options, int socket, sw_http2_waker *wake,
                                          void *context)
{
    sw_http2_session *self = sw_alloc(1, sizeof *self);
    if (!self)
        return NULL;
    int64_t now_ns = sw_clock_monotonic();
    *self = (sw_http2_session){.streams = {.options = options,
                                           .socket = socket,
                                           .wake = wake,
                                           .wake_context = context,
                                           .idle_since_ns = now_ns},
                               .credits = CREDITS_MAX,
                               .credited_ns = now_ns};
    if (start_library(self))
        return self;
    sw_http2_session_destroy(self);
    return NULL;
}

void sw_http2_session_receive(sw_http2_session *session, sw_slice bytes)
{
    if (session->is_deaf || session->is_closed)
        return;
    ssize_t result = nghttp2_session_mem_recv(session->streams.library, bytes.data, bytes.size);
    if (result >= 0 && session->credits >= 0)
        return;
    bool is_flood = session->credits < 0 || result == NGHTTP2_ERR_FLOODED;
    session->streams.options->occupancy->floods += is_flood;
    session->is_deaf = true;
    nghttp2_session_terminate_session(session->streams.library,
                                      is_flood ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_PROTOCOL_ERROR);
}

void sw_http2_session_produce(sw_http2_session *session, sw_buffer *out, size_t enough)
{
    while (!session->is_closed && out->size < enough) {
        const uint8_t *data = NULL;
        ssize_t size = nghttp2_session_mem_send(session->streams.library, &data);
        if (size < 0)
            sw_http2_session_close(session);
        if (size <= 0)
            return;
        sw_buffer_put(out, sw_slice_of(data, (size_t)size));
    }
}

void sw_http2_session_resume(sw_http2_session *session)
{
    for (sw_http2_stream *each = LIST_FIRST(&session->streams.all), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        sw_http2_stream_go_on(each);
    }
}

void sw_http2_session_go_away(sw_http2_session *session)
{
    nghttp2_session *library = session->streams.library;
    if (!session->has_gone_away)
        nghttp2_submit_goaway(library, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(library),
                              NGHTTP2_NO_ERROR, NULL, 0);
    session->has_gone_away = true;
}

void sw_http2_session_sweep(sw_http2_session *session, int64_t now_ns)
{
    const sw_http2_streams *streams = &session->streams;
    for (sw_http2_stream *each = LIST_FIRST(&session->streams.all), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        sw_http2_stream_check_deadlines(each, now_ns);
    }
    const sw_server *server = streams->options->server;
    int64_t timeout_ns = server->options.limits.idle_timeout_ns;
    if (sw_occupancy_is_crowded(streams->options->occupancy))
        timeout_ns = SW_MIN(timeout_ns, SW_CROWDED_IDLE_TIMEOUT);
    /* During a stop a new connection gets to make a request, which may be a crash report. */
    if ((streams->count == 0 && now_ns - streams->idle_since_ns > timeout_ns) ||
        (server->stopping && nghttp2_session_get_last_proc_stream_id(streams->library)))
        sw_http2_session_go_away(session);
}

bool sw_http2_session_is_over(sw_http2_session *session)
{
    nghttp2_session *library = session->streams.library;
    bool listens =
        !session->is_deaf && nghttp2_session_want_read(library) && (!session->has_gone_away || session->streams.count);
    return session->is_closed || (!listens && !nghttp2_session_want_write(library));
}

bool sw_http2_session_close(sw_http2_session *session)
{
    session->is_closed = true;
    for (sw_http2_stream *each = LIST_FIRST(&session->streams.all), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        sw_http2_stream_close(each);
    }
    return session->streams.count == 0;
}

void sw_http2_session_destroy(sw_http2_session *session)
{
    if (session)
        nghttp2_session_del(session->streams.library);
    sw_free(session);
}
