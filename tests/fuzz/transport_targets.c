/* What a peer sends before any route sees it. */
#include "targets.h"

#include <sched.h>

#include "http/http2/session.h"
#include "http/sniff.h"

/* More bytes never change a decision. */
static void run_sniff(sw_slice input)
{
    for (int is_tls = 0; is_tls < 2; is_tls++) {
        sw_sniffed early = sw_sniff(sw_slice_of(input.data, input.size / 2), is_tls);
        sw_sniffed late = sw_sniff(input, is_tls);
        FUZZ_REQUIRE(early == SW_SNIFFED_TOO_LITTLE || early == late);
    }
}

static sw_status echo(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_buffer_put(&response->body, sw_buffer_slice(request->body));
    sw_slice complaint = sw_request_parameter(request, "fail");
    return complaint.size ? SW_FAIL(error, SW_ERR_BUSY, "%.*s", SW_QUOTE(complaint)) : SW_OK;
}

#define ECHO .method = "POST", .parameters = "*", .handle = echo, .takes_body = true, .takes_grpc = true

static const sw_route routes[] = {{ECHO, .path = "/quick", .kind = SW_ROUTE_QUICK}, {ECHO, .path = "/query"}};
static const sw_route_group *const groups[] = {&(const sw_route_group){routes, SW_COUNT(routes)}, NULL};

static void wake(void *context, atomic_bool *flag)
{
    (void)context;
    *flag = true;
}

static void settle(sw_server *server, sw_http2_session *session)
{
    while (server->suspended)
        sched_yield();
    sw_http2_session_resume(session);
}

/* The first byte is the size of the pieces, less one. The rest is what follows the preface. */
static void run_http2(sw_slice input)
{
    static sw_server server;
    const sw_server_options served = {.routes = groups, .limits = {FUZZ_INFLATED_BYTES_MAX, SW_HOUR, SW_HOUR, 0, 0}};
    if (!server.options.routes)
        FUZZ_REQUIRE(sw_server_start(&server, &served, &(sw_error){0}) == SW_OK);
    sw_occupancy occupancy = {.count_max = 16};
    sw_transport_options options = {.server = &server, .occupancy = &occupancy};
    sw_http2_session *session = sw_http2_session_create(&options, -1, wake, NULL);
    FUZZ_REQUIRE(session);
    sw_buffer out = {0};
    sw_http2_session_receive(session, sw_text("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
    for (size_t piece = (size_t)fuzz_take_byte(&input) + 1; input.size;) {
        size_t size = SW_MIN(piece, input.size);
        sw_http2_session_receive(session, sw_slice_of(input.data, size));
        input = sw_slice_after(input, size);
        settle(&server, session);
        sw_http2_session_produce(session, &out, SIZE_MAX);
    }
    /* Whatever the peer said, time ends its streams. */
    sw_http2_session_sweep(session, sw_clock_monotonic() + 2 * SW_HOUR);
    FUZZ_REQUIRE(server.open_requests == 0 && occupancy.streams == 0);
    sw_http2_session_go_away(session);
    sw_http2_session_produce(session, &out, SIZE_MAX);
    FUZZ_REQUIRE(sw_http2_session_is_over(session) && sw_http2_session_close(session));
    sw_http2_session_destroy(session);
    sw_buffer_free(&out);
}

const fuzz_target transport_targets[] = {{"sniff", run_sniff, NULL}, {"http2", run_http2, NULL}, {0}};
