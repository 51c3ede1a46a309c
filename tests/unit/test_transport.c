/* The server, driven through its transport interface by a transport that lives in memory, and by HTTP/1.1. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "http/listener.h"
#include "http/port.h"
#include "http/request_head.h"

#define PATIENCE_SECONDS 30

/* Routes. */

static sw_status echo(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)error;
    sw_buffer_put(&response->body, sw_request_parameter(request, "say"));
    sw_buffer_put(&response->body, sw_buffer_slice(request->body));
    response->headers[0] = (sw_header){"Early", "1"};
    response->trailers[0] = (sw_header){"grpc-status", "0"};
    return SW_OK;
}

static void refuse_in_trailers(const sw_request *request, const char *detail, sw_response *response)
{
    (void)request;
    (void)detail;
    response->status = SW_HTTP_OK;
    response->trailers[0] = (sw_header){"grpc-status", "8"};
}

static struct {
    sw_channel *channel;
    const char *pending;
    bool ended;
    int closings;
} feed;

static ssize_t read_feed(void *context, char *out, size_t capacity)
{
    (void)context;
    (void)capacity;
    if (*feed.pending) {
        *out = *feed.pending++;
        return 1;
    }
    if (feed.ended)
        return SW_STREAM_END;
    feed.channel->suspend(feed.channel);
    return 0;
}

static void close_feed(void *context)
{
    (void)context;
    feed.closings++;
}

static sw_status open_feed(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)error;
    feed.channel = request->channel;
    response->stream = (sw_stream){read_feed, close_feed, NULL};
    return SW_OK;
}

static const sw_route routes[] = {
    {.method = "POST", .path = "/echo", .parameters = "say", .handle = echo, .takes_body = true},
    {.method = "POST", .path = "/call", .handle = echo, .kind = SW_ROUTE_WRITE, .refuse = refuse_in_trailers},
    {.method = "GET", .path = "/feed", .handle = open_feed, .kind = SW_ROUTE_EVENTS},
};

static sw_server server;

static int start_server(void **state)
{
    (void)state;
    static const sw_route_group group = {routes, SW_COUNT(routes)};
    static const sw_route_group *const groups[] = {&group, NULL};
    sw_server_options options = {
        .routes = groups,
        .limits = {.body_bytes_max = 8, .idle_timeout_ns = SW_MINUTE, .request_timeout_ns = SW_MINUTE}};
    return sw_server_start(&server, &options, &(sw_error){0}) != SW_OK;
}

static int stop_server(void **state)
{
    (void)state;
    sw_server_drain(&server);
    sw_server_cancel(&server);
    sw_server_stop(&server);
    return server.open_requests != 0;
}

/* The transport in memory. It writes a reply as its status, headers, body and trailers, with "|" after each. */

typedef struct {
    sw_channel channel;
    const char *say; /* the one parameter, or NULL */
    bool has_left;

    sw_exchange *exchange;
    sem_t resumed;
    bool suspended;
    int64_t deadline_ns;
    sw_buffer written;
    sw_stream stream;
} call;

static size_t list_fields(sw_channel *channel, sw_field_kind kind, sw_parameter *out)
{
    const call *self = (call *)channel;
    if (kind != SW_FIELDS_QUERY || !self->say)
        return 0;
    if (out)
        *out = (sw_parameter){sw_text("say"), sw_text(self->say)};
    return 1;
}

static void suspend(sw_channel *channel)
{
    ((call *)channel)->suspended = true;
}

static void resume(sw_channel *channel)
{
    sem_post(&((call *)channel)->resumed);
}

static void write_fields(sw_buffer *out, const sw_header *fields)
{
    for (; fields->name; fields++)
        sw_buffer_printf(out, "%s=%s;", fields->name, fields->value);
    sw_buffer_put_byte(out, '|');
}

static bool send_reply(sw_channel *channel, const sw_reply *reply)
{
    call *self = (call *)channel;
    sw_buffer_printf(&self->written, "%u|", reply->status);
    write_fields(&self->written, reply->headers);
    sw_buffer_put(&self->written, reply->body);
    sw_buffer_put_byte(&self->written, '|');
    write_fields(&self->written, reply->trailers);
    if (reply->free_body)
        reply->free_body((void *)reply->body.data);
    self->stream = reply->stream;
    return true;
}

static void set_deadline(sw_channel *channel, int64_t deadline_ns)
{
    ((call *)channel)->deadline_ns = deadline_ns;
}

static bool peer_has_left(sw_channel *channel)
{
    return ((call *)channel)->has_left;
}

static void await_resume(call *self)
{
    struct timespec until = {.tv_sec = time(NULL) + PATIENCE_SECONDS};
    assert_int_equal(sem_timedwait(&self->resumed, &until), 0);
    self->suspended = false;
}

/* Sends the body a byte at a time, and returns the reply. */
static const char *ask(call *self, const char *method, const char *path, const char *body)
{
    self->channel =
        (sw_channel){list_fields, suspend, resume, send_reply, set_deadline, peer_has_left, .is_http2 = false};
    sem_init(&self->resumed, 0, 0);
    assert_true(sw_exchange_begin(&server, &self->channel, method, path, &self->exchange));
    assert_true(self->deadline_ns > 0);
    for (; *body; body++)
        assert_true(sw_exchange_take_body(self->exchange, sw_slice_of(body, 1)));
    assert_true(sw_exchange_advance(self->exchange));
    if (self->suspended) {
        assert_int_equal(self->written.size, 0);
        assert_int_equal(self->deadline_ns, 0);
        await_resume(self);
        assert_true(sw_exchange_advance(self->exchange));
    }
    return sw_buffer_text(&self->written);
}

static void hang_up(call *self)
{
    if (self->stream.close)
        self->stream.close(self->stream.context);
    sw_exchange_end(self->exchange);
    sw_buffer_free(&self->written);
    sem_destroy(&self->resumed);
}

#define USUAL_HEADERS "Content-Type=application/json;X-Content-Type-Options=nosniff;"

static void a_workers_reply_has_headers_a_body_and_trailers(void **state)
{
    (void)state;
    call made = {.say = "a%2Fb"};
    assert_string_equal(ask(&made, "POST", "/echo", "cd"), "200|" USUAL_HEADERS "Early=1;|a/bcd|grpc-status=0;|");
    assert_true(made.deadline_ns > 0);
    hang_up(&made);
}

static void a_route_may_put_its_refusal_in_trailers(void **state)
{
    (void)state;
    call made = {0};
    const char *reply = ask(&made, "POST", "/call", "more than eight bytes");
    assert_memory_equal(reply, "200|", 4);
    assert_non_null(strstr(reply, "||grpc-status=8;|"));
    hang_up(&made);
}

static void a_query_ends_when_its_peer_has_left_and_a_write_does_not(void **state)
{
    (void)state;
    call query = {.has_left = true};
    assert_non_null(strstr(ask(&query, "POST", "/echo", ""), "the client left before the answer"));
    hang_up(&query);
    call write = {.has_left = true};
    assert_non_null(strstr(ask(&write, "POST", "/call", "kept"), "|kept|grpc-status=0;|"));
    hang_up(&write);
}

static void a_stream_has_no_deadline_and_is_suspended_while_it_is_quiet(void **state)
{
    (void)state;
    call made = {0};
    char byte = 0;
    feed.pending = "";
    assert_string_equal(ask(&made, "GET", "/feed", ""), "200|Content-Type=application/json;|||");
    assert_int_equal(made.deadline_ns, 0);
    assert_int_equal(made.stream.read(made.stream.context, &byte, 1), 0);
    assert_true(made.suspended);

    feed.pending = "x";
    feed.ended = true;
    feed.channel->resume(feed.channel);
    await_resume(&made);
    assert_int_equal(made.stream.read(made.stream.context, &byte, 1), 1);
    assert_int_equal(byte, 'x');
    assert_true(made.stream.read(made.stream.context, &byte, 1) == SW_STREAM_END);
    hang_up(&made);
    assert_int_equal(feed.closings, 1);
}

static void only_whole_escapes_are_decoded(void **state)
{
    (void)state;
    char text[] = "%41%c3%A9%zz%2541+%00%4";
    static const char plain[] = "A\xc3\xa9%zz%41+\0%4";
    assert_int_equal(sw_percent_decode(text), sizeof plain - 1);
    assert_memory_equal(text, plain, sizeof plain);
}

static void http1_sends_trailers_after_a_chunked_body(void **state)
{
    (void)state;
    sw_error error;
    sw_listener listener;
    assert_int_equal(sw_listener_open("127.0.0.1:0", &listener, &error), SW_OK);
    struct sockaddr_in address;
    assert_int_equal(getsockname(listener.socket, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    sw_port *port = NULL;
    assert_int_equal(sw_port_start(&server, &(sw_port_options){.socket = listener.socket}, &port, &error), SW_OK);

    int client = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS}, sizeof(struct timeval));
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    static const char request[] = "POST /echo?say=hi HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    assert_int_equal(send(client, request, sizeof request - 1, 0), sizeof request - 1);
    char reply[1024] = "";
    assert_true(recv(client, reply, sizeof reply - 1, MSG_WAITALL) > 0);
    close(client);
    sw_server_drain(&server);
    sw_server_cancel(&server);
    sw_port_stop(port);
    assert_non_null(strstr(reply, "\r\n\r\n2\r\nhi\r\n0\r\ngrpc-status: 0\r\n\r\n"));
}

#define SERVED(test) cmocka_unit_test_setup_teardown(test, start_server, stop_server)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(a_workers_reply_has_headers_a_body_and_trailers),
        SERVED(a_route_may_put_its_refusal_in_trailers),
        SERVED(a_query_ends_when_its_peer_has_left_and_a_write_does_not),
        SERVED(a_stream_has_no_deadline_and_is_suspended_while_it_is_quiet),
        SERVED(http1_sends_trailers_after_a_chunked_body),
        cmocka_unit_test(only_whole_escapes_are_decoded),
    };
    return cmocka_run_group_tests_name("transport", tests, NULL, NULL);
}
