#include "http/http2/stream.h"

#include <stdio.h>

#include "base/memory.h"

#define FIELDS_MAX 32
#define NOT_MODIFIED 304

/* The channel. */

static size_t list_fields(sw_channel *channel, sw_field_kind kind, sw_parameter *out)
{
    return sw_http2_fields_list(&((sw_http2_stream *)channel)->head, kind, out);
}

static void suspend(sw_channel *channel)
{
    ((sw_http2_stream *)channel)->is_suspended = true;
}

static void resume(sw_channel *channel)
{
    sw_http2_stream *self = (sw_http2_stream *)channel;
    self->owner->wake(self->owner->wake_context, &self->is_resumed);
}

static void set_deadline(sw_channel *channel, int64_t deadline_ns)
{
    ((sw_http2_stream *)channel)->deadline_ns = deadline_ns;
}

static bool peer_has_left(sw_channel *channel)
{
    return ((sw_http2_stream *)channel)->is_closed;
}

/* nghttp2 copies it, with the name in lower case. */
static nghttp2_nv field_of(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

static bool submit_trailers(const sw_http2_stream *self)
{
    nghttp2_nv fields[FIELDS_MAX];
    size_t count = 0;
    for (size_t at = 0; at < self->trailers.size && count < FIELDS_MAX; count++) {
        const char *name = (const char *)self->trailers.data + at;
        fields[count] = field_of(name, name + strlen(name) + 1);
        at += fields[count].namelen + fields[count].valuelen + 2;
    }
    return nghttp2_submit_trailer(self->owner->library, self->id, fields, count) == 0;
}

static ssize_t read_reply(nghttp2_session *library, int32_t id, uint8_t *out, size_t capacity, uint32_t *flags,
                          nghttp2_data_source *source, void *context)
{
    (void)source;
    (void)context;
    sw_http2_stream *self = nghttp2_session_get_stream_user_data(library, id);
    if (!self || self->is_suspended)
        return NGHTTP2_ERR_DEFERRED;
    self->active_ns = sw_clock_monotonic();
    const sw_reply *reply = &self->reply;
    size_t size = SW_MIN(capacity, reply->body.size - self->sent);
    if (reply->stream.read) {
        ssize_t written = reply->stream.read(reply->stream.context, (char *)out, capacity);
        if (written != SW_STREAM_END)
            return written ? written : NGHTTP2_ERR_DEFERRED;
    } else if (size) {
        memcpy(out, reply->body.data + self->sent, size);
        self->sent += size;
    }
    if (self->sent == reply->body.size) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | (self->trailers.size ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
        if (self->trailers.size && !submit_trailers(self))
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)size;
}

/* `close` means nothing here: the rest of a request can be turned away without harm to its connection. */
static bool send_reply(sw_channel *channel, const sw_reply *reply)
{
    sw_http2_stream *self = (sw_http2_stream *)channel;
    self->has_reply = true;
    self->reply = (sw_reply){.body = reply->body, .free_body = reply->free_body, .stream = reply->stream};
    if (self->is_closed)
        return false;
    for (const sw_header *each = reply->trailers; each->name; each++)
        sw_buffer_printf(&self->trailers, "%s%c%s%c", each->name, 0, each->value, 0);

    char status[16];
    char length[24];
    snprintf(status, sizeof status, "%u", reply->status);
    snprintf(length, sizeof length, "%zu", reply->body.size);
    nghttp2_nv fields[FIELDS_MAX] = {field_of(":status", status)};
    size_t count = 1;
    if (reply->body.size && !reply->trailers->name && reply->status != NOT_MODIFIED)
        fields[count++] = field_of("content-length", length);
    for (const sw_header *each = reply->headers; each->name && count < FIELDS_MAX; each++)
        fields[count++] = field_of(each->name, each->value);
    bool has_body = (reply->body.size || reply->stream.read || reply->trailers->name) &&
                    reply->status != NOT_MODIFIED &&
                    strcmp(sw_http2_fields_pseudo(&self->head, ":method"), "HEAD") != 0;
    nghttp2_data_provider body = {.read_callback = read_reply};
    return !self->trailers.failed &&
           nghttp2_submit_response(self->owner->library, self->id, fields, count, has_body ? &body : NULL) == 0;
}

/* The stream's life. */

sw_http2_stream *sw_http2_stream_open(sw_http2_streams *streams, int32_t id)
{
    sw_occupancy *occupancy = streams->options->occupancy;
    if (streams->count == SW_HTTP2_STREAMS_MAX || (streams->count && sw_occupancy_is_crowded(occupancy)))
        return NULL;
    sw_http2_stream *self = sw_alloc(1, sizeof *self);
    if (!self)
        return NULL;
    *self = (sw_http2_stream){.channel = {list_fields, suspend, resume, send_reply, set_deadline, peer_has_left,
                                          .is_http2 = true, .socket = streams->socket},
                              .owner = streams,
                              .id = id,
                              .active_ns = sw_clock_monotonic()};
    LIST_INSERT_HEAD(&streams->all, self, link);
    occupancy->streams += streams->count++ > 0;
    nghttp2_session_set_stream_user_data(streams->library, id, self);
    return self;
}

void sw_http2_stream_close(sw_http2_stream *stream)
{
    sw_http2_streams *owner = stream->owner;
    nghttp2_session_set_stream_user_data(owner->library, stream->id, NULL);
    stream->is_closed = true;
    if (stream->is_suspended)
        return;
    if (stream->reply.stream.read)
        stream->reply.stream.close(stream->reply.stream.context);
    else if (stream->reply.free_body)
        stream->reply.free_body((void *)stream->reply.body.data);
    sw_exchange_end(stream->exchange);
    LIST_REMOVE(stream, link);
    owner->options->occupancy->streams -= --owner->count > 0;
    owner->idle_since_ns = sw_clock_monotonic();
    sw_buffer_free(&stream->head.text);
    sw_buffer_free(&stream->trailers);
    sw_free(stream);
}

void sw_http2_stream_reset(sw_http2_stream *stream, nghttp2_error_code code)
{
    nghttp2_submit_rst_stream(stream->owner->library, NGHTTP2_FLAG_NONE, stream->id, code);
    sw_http2_stream_close(stream);
}

/* gRPC's senders take CANCEL as they would a broken connection, and try again. */
static void drop_unless(sw_http2_stream *self, bool goes_on)
{
    if (!goes_on)
        sw_http2_stream_reset(self, NGHTTP2_CANCEL);
}

static bool refuse_head(sw_http2_stream *self)
{
    sw_response response = {0};
    sw_response_set_problem(&response, SW_HTTP_HEAD_TOO_LARGE,
                            "the URL and headers are larger than the limit of 32 KiB");
    return sw_reply_send(&self->channel, &response, (sw_reply_extras){0});
}

void sw_http2_stream_end_head(sw_http2_stream *stream)
{
    const sw_http2_fields *head = &stream->head;
    if (head->text.failed)
        sw_http2_stream_reset(stream, NGHTTP2_REFUSED_STREAM);
    else if (head->counted_bytes > SW_HTTP2_HEAD_BYTES_MAX)
        drop_unless(stream, refuse_head(stream));
    else
        drop_unless(stream, sw_exchange_begin(stream->owner->options->server, &stream->channel,
                                              sw_http2_fields_pseudo(head, ":method"),
                                              sw_http2_fields_pseudo(head, ":path"), &stream->exchange));
}

void sw_http2_stream_take_body(sw_http2_stream *stream, sw_slice bytes)
{
    if (stream->has_reply || !stream->exchange)
        return;
    stream->active_ns = sw_clock_monotonic();
    drop_unless(stream, sw_exchange_take_body(stream->exchange, bytes));
}

void sw_http2_stream_end_body(sw_http2_stream *stream)
{
    if (!stream->has_reply && stream->exchange)
        drop_unless(stream, sw_exchange_advance(stream->exchange));
}

void sw_http2_stream_go_on(sw_http2_stream *stream)
{
    if (!stream->is_suspended || !atomic_exchange(&stream->is_resumed, false))
        return;
    stream->is_suspended = false;
    stream->active_ns = sw_clock_monotonic();
    if (stream->is_closed) {
        /* What was stored is announced and counted, though its sender will not hear of it. */
        if (!stream->has_reply)
            sw_exchange_advance(stream->exchange);
        sw_http2_stream_close(stream);
    } else if (stream->has_reply) {
        nghttp2_session_resume_data(stream->owner->library, stream->id);
    } else {
        sw_http2_stream_end_body(stream);
    }
}

void sw_http2_stream_check_deadlines(sw_http2_stream *stream, int64_t now_ns)
{
    const sw_transport_options *options = stream->owner->options;
    bool is_late = (stream->deadline_ns && now_ns > stream->deadline_ns) ||
                   now_ns - stream->active_ns > options->server->options.limits.idle_timeout_ns;
    if (!is_late || stream->is_suspended)
        return;
    options->occupancy->timed_out++;
    sw_http2_stream_reset(stream, NGHTTP2_CANCEL);
}
