#include "http/grpc.h"

#include <nettle/base64.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "encoding/protobuf/wire.h"
#include "encoding/text_fields.h"
#include "http/reply.h"

#define CONTENT_TYPE "application/grpc"
#define TIMEOUT_DIGITS_MAX 8

enum {
    INVALID_ARGUMENT = 3,
    DEADLINE_EXCEEDED = 4,
    NOT_FOUND = 5,
    ALREADY_EXISTS = 6,
    PERMISSION_DENIED = 7,
    RESOURCE_EXHAUSTED = 8,
    UNIMPLEMENTED = 12,
    INTERNAL = 13,
    UNAVAILABLE = 14,
    UNAUTHENTICATED = 16,
};

/* OTLP's senders try again after UNAVAILABLE, and after RESOURCE_EXHAUSTED only if it has a RetryInfo. */
static const uint8_t codes[SW_HTTP_STATUS_END] = {
    [SW_HTTP_BAD_REQUEST] = INVALID_ARGUMENT,
    [SW_HTTP_UNAUTHORIZED] = UNAUTHENTICATED,
    [SW_HTTP_FORBIDDEN] = PERMISSION_DENIED,
    [SW_HTTP_NOT_FOUND] = NOT_FOUND,
    [SW_HTTP_CONFLICT] = ALREADY_EXISTS,
    [SW_HTTP_CONTENT_TOO_LARGE] = RESOURCE_EXHAUSTED,
    [SW_HTTP_UNSUPPORTED_MEDIA_TYPE] = UNIMPLEMENTED,
    [SW_HTTP_TOO_MANY_REQUESTS] = RESOURCE_EXHAUSTED,
    [SW_HTTP_SERVICE_UNAVAILABLE] = UNAVAILABLE,
};

static const sw_header usual_headers[] = {{"content-type", CONTENT_TYPE},
                                          {"grpc-accept-encoding", "identity,gzip,deflate,zstd"}};

/* Requests. */

static sw_slice without_parameters(sw_slice content_type)
{
    return sw_slice_of(content_type.data, strcspn((const char *)content_type.data, "; "));
}

bool sw_grpc_is_named_by(sw_slice content_type)
{
    return sw_slice_is(without_parameters(content_type), CONTENT_TYPE) ||
           sw_slice_starts_with(content_type, CONTENT_TYPE "+");
}

static sw_status read_timeout(sw_slice text, int64_t now_ns, int64_t *deadline_ns, sw_error *error)
{
    static const char units[] = "numSMH";
    static const int64_t units_ns[] = {1, SW_MICROSECOND, SW_MILLISECOND, SW_SECOND, 60 * SW_SECOND, SW_HOUR};
    const char *unit = memchr(units, text.data[text.size - 1], SW_COUNT(units_ns));
    uint64_t count = 0;
    if (!unit || text.size > TIMEOUT_DIGITS_MAX + 1 ||
        !sw_word_to_number(sw_slice_of(text.data, text.size - 1), 10, &count))
        return SW_FAIL(error, SW_ERR_MALFORMED, "grpc-timeout is not up to 8 digits and a unit, such as 500m");
    int64_t unit_ns = units_ns[unit - units];
    *deadline_ns = (int64_t)count < (INT64_MAX - now_ns) / unit_ns ? now_ns + (int64_t)count * unit_ns : 0;
    return SW_OK;
}

sw_status sw_grpc_begin(sw_grpc_call *call, const sw_route *route, const sw_request *request, int64_t now_ns,
                        sw_error *error)
{
    if (!route || !route->takes_grpc)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "Stackwell does not serve the gRPC method %.120s", request->path);
    sw_slice type = without_parameters(sw_request_header(request, "Content-Type"));
    if (!sw_slice_is(type, CONTENT_TYPE) && !sw_slice_is(type, CONTENT_TYPE "+proto"))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "Content-Type is \"%.*s\"; over gRPC, messages must be protobuf",
                       SW_QUOTE(type));
    sw_slice timeout = sw_request_header(request, "grpc-timeout");
    return timeout.size ? read_timeout(timeout, now_ns, &call->deadline_ns, error) : SW_OK;
}

/* A byte that says whether the message is compressed, and its size in four, the highest first. */
static sw_status read_prefix(sw_grpc_call *call, const sw_request *request, sw_content_codings *codings,
                             sw_error *error)
{
    for (size_t i = 1; i < SW_GRPC_PREFIX_BYTES; i++)
        call->message_size = call->message_size << 8 | call->prefix[i];
    if (call->prefix[0] == 0)
        return SW_OK;
    sw_slice codec = sw_request_header(request, "grpc-encoding");
    if (call->prefix[0] != 1)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the body does not begin with a gRPC message's prefix");
    if (codec.size == 0 || sw_slice_is(codec, "identity"))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "the message is marked as compressed, and grpc-encoding names no codec");
    if (sw_content_codings_add(codings, codec, error) != SW_OK)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "the compression \"%.*s\" is not supported; use gzip, zstd, deflate or none", SW_QUOTE(codec));
    return SW_OK;
}

sw_status sw_grpc_take(sw_grpc_call *call, const sw_request *request, sw_slice *bytes, sw_content_codings *codings,
                       sw_error *error)
{
    while (bytes->size && call->prefix_size < SW_GRPC_PREFIX_BYTES) {
        call->prefix[call->prefix_size++] = bytes->data[0];
        *bytes = sw_slice_after(*bytes, 1);
        if (call->prefix_size == SW_GRPC_PREFIX_BYTES)
            SW_TRY(read_prefix(call, request, codings, error));
    }
    call->received += bytes->size;
    if (call->received > call->message_size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the method takes one message, and more follows it");
    return SW_OK;
}

sw_status sw_grpc_check_whole(const sw_grpc_call *call, sw_error *error)
{
    if (call->prefix_size < SW_GRPC_PREFIX_BYTES || call->received < call->message_size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the call ended before its message was whole");
    return SW_OK;
}

/* Replies. */

/* Grows the body by no more than it must, as it may be large. */
static bool put_in_frame(sw_buffer *body)
{
    bool may_be_sent = !body->failed && body->size <= UINT32_MAX;
    uint8_t *data = may_be_sent ? sw_resize(body->data, body->size + SW_GRPC_PREFIX_BYTES, 1) : NULL;
    if (!data)
        return false;
    memmove(data + SW_GRPC_PREFIX_BYTES, data, body->size);
    for (size_t i = 0; i < SW_GRPC_PREFIX_BYTES; i++)
        data[i] = (uint8_t)((uint64_t)body->size >> 8 * (SW_GRPC_PREFIX_BYTES - 1 - i));
    *body = (sw_buffer){data, .size = body->size + SW_GRPC_PREFIX_BYTES};
    return true;
}

bool sw_grpc_send(sw_channel *channel, sw_response *response)
{
    if (!put_in_frame(&response->body)) {
        response->status = SW_HTTP_SERVICE_UNAVAILABLE;
        return sw_grpc_refuse(&(sw_grpc_call){0}, channel, response->status, "there is no memory for the reply", 0);
    }
    sw_header headers[SW_COUNT(usual_headers) + SW_COUNT(response->headers) + 1] = {0};
    memcpy(headers, usual_headers, sizeof usual_headers);
    memcpy(headers + SW_COUNT(usual_headers), response->headers, sizeof response->headers);
    sw_reply reply = {SW_HTTP_OK, headers, (const sw_header[]){{"grpc-status", "0"}, {0}},
                      sw_buffer_slice(&response->body), .free_body = sw_free};
    response->body = (sw_buffer){0};
    return channel->send(channel, &reply);
}

/* Percent-encoded. A header's value may not begin or end with a space. */
static void put_message(const char *detail, sw_buffer *out)
{
    for (const char *at = detail; *at; at++) {
        uint8_t byte = (uint8_t)*at;
        bool is_plain = byte == ' ' ? at != detail && at[1] : byte > ' ' && byte <= '~' && byte != '%';
        sw_buffer_printf(out, is_plain ? "%c" : "%%%02X", byte);
    }
}

/* A google.rpc.Status with one RetryInfo, in base 64. */
static void put_retry_details(unsigned code, const char *detail, unsigned seconds, sw_buffer *out)
{
    sw_buffer inner = {0};
    sw_buffer outer = {0};
    sw_wire_put_number(&inner, 1, seconds);
    sw_wire_put_message(&outer, 1, &inner); /* RetryInfo.retry_delay */
    sw_wire_put_bytes(&inner, 1, sw_text("type.googleapis.com/google.rpc.RetryInfo"));
    sw_wire_put_message(&inner, 2, &outer); /* Any.value */
    sw_wire_put_number(&outer, 1, code);
    sw_wire_put_bytes(&outer, 2, sw_text(detail));
    sw_wire_put_message(&outer, 3, &inner); /* Status.details */
    out->failed |= outer.failed;
    if (!outer.failed && sw_buffer_reserve(out, BASE64_ENCODE_RAW_LENGTH(outer.size))) {
        base64_encode_raw((char *)out->data, outer.size, outer.data);
        out->size = (outer.size * 4 + 2) / 3; /* without its padding */
    }
    sw_buffer_free(&inner);
    sw_buffer_free(&outer);
}

bool sw_grpc_refuse(const sw_grpc_call *call, sw_channel *channel, unsigned http_status, const char *detail,
                    unsigned retry_seconds)
{
    unsigned code = codes[http_status] ? codes[http_status] : INTERNAL;
    if (code == UNAVAILABLE && call->deadline_ns && sw_clock_monotonic() > call->deadline_ns) {
        code = DEADLINE_EXCEEDED;
        detail = "the call's deadline passed";
    }
    bool is_passing = code == UNAVAILABLE || http_status == SW_HTTP_TOO_MANY_REQUESTS;
    unsigned seconds = SW_MAX(retry_seconds, 1);
    char status[16];
    char pushback_ms[16];
    snprintf(status, sizeof status, "%u", code);
    snprintf(pushback_ms, sizeof pushback_ms, "%u000", seconds);
    sw_buffer message = {0};
    sw_buffer details = {0};
    put_message(detail, &message);
    if (is_passing)
        put_retry_details(code, detail, seconds, &details);
    /* With no message to send, the status goes with the headers. */
    const sw_header headers[] = {usual_headers[0],
                                 usual_headers[1],
                                 {"grpc-status", status},
                                 {"grpc-message", sw_buffer_text(&message)},
                                 {is_passing ? "grpc-status-details-bin" : NULL, sw_buffer_text(&details)},
                                 {"grpc-retry-pushback-ms", pushback_ms},
                                 {0}};
    bool sent = !message.failed && !details.failed &&
                channel->send(channel, &(sw_reply){SW_HTTP_OK, headers, .trailers = &(const sw_header){0}});
    sw_buffer_free(&message);
    sw_buffer_free(&details);
    return sent;
}
