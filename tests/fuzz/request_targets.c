/* Whole requests, given to their routes with no server between. An input's first line is the path and query string,
 * its second the Content-Type, and the rest the body. */
#include "targets.h"

#include "api/route_table.h"
#include "base/utf8.h"
#include "http/body.h"
#include "http/request_head.h"
#include "http/upload.h"
#include "simulated_disk.h"
#include "stored_recordings.h"
#include "symbols/symbol_store.h"

#define PARAMETERS_MAX 32

/* It must not move. */
typedef struct {
    sw_request request;
    const sw_route *route;
    sw_parameter parameters[PARAMETERS_MAX];
    sw_parameter content_type;
    sw_buffer body;
    sw_arena arena;
} call;

static char *keep(call *made, sw_slice text)
{
    char *copy = (char *)sw_arena_copy(&made->arena, text).data;
    FUZZ_REQUIRE(copy);
    return copy;
}

/* False for text that the server refuses before any route sees it. */
static bool unescape(call *made, sw_slice text, sw_slice *plain)
{
    char *copy = keep(made, text);
    *plain = sw_slice_of(copy, sw_percent_decode(copy));
    return strlen(copy) == plain->size && (sw_route_stores(made->route) || sw_utf8_is_clean(*plain));
}

static bool read_parameters(call *made, char *query)
{
    for (char *value; made->request.parameter_count < PARAMETERS_MAX && (value = strsep(&query, "&"));) {
        const char *name = strsep(&value, "=");
        sw_parameter *parameter = &made->parameters[made->request.parameter_count++];
        if (!unescape(made, sw_text(name), &parameter->name) ||
            !unescape(made, sw_text(value ? value : ""), &parameter->value))
            return false;
    }
    return sw_route_check_parameters(made->route, &made->request, &(sw_error){0}) == SW_OK;
}

/* False if no route of that kind would be called. The call must be ended either way. */
static bool begin_call(call *made, sw_slice input, sw_route_kind kind)
{
    *made = (call){0};
    char *query = keep(made, fuzz_take_line(&input));
    const char *path = strsep(&query, "?");
    made->content_type = (sw_parameter){sw_text("Content-Type"), sw_text(keep(made, fuzz_take_line(&input)))};
    made->body = fuzz_copy(input);
    made->request = (sw_request){.method = made->content_type.value.size || input.size ? "POST" : "GET",
                                 .path = path,
                                 .parameters = made->parameters,
                                 .headers = &made->content_type,
                                 .header_count = 1,
                                 .body = &made->body,
                                 .tenant = sw_text(SW_DEFAULT_TENANT),
                                 .inflated_bytes_max = FUZZ_INFLATED_BYTES_MAX,
                                 .now_ns = FUZZ_ARRIVAL_NS};
    sw_route_match match = sw_route_find(made->request.method, path);
    made->route = match.route;
    return match.route && match.route->kind == kind && unescape(made, match.path_part, &made->request.path_part) &&
           read_parameters(made, query);
}

static void end_call(call *made)
{
    sw_buffer_free(&made->body);
    sw_arena_free(&made->arena);
}

/* `upload` is zeroed, and must be freed either way. */
static bool decode_upload(call *made, sw_incoming *upload)
{
    sw_error error = {0};
    made->request.body = &upload->body;
    sw_status status = sw_upload_prepare(made->route->upload, &made->request, upload, &error);
    if (status == SW_OK)
        status = sw_body_receive(&upload->body, sw_buffer_slice(&made->body), (int64_t)made->body.size,
                                 FUZZ_INFLATED_BYTES_MAX, &error);
    if (status == SW_OK && upload->decode)
        status = upload->decode(&made->request, upload, &error);
    else if (status == SW_OK)
        status = sw_decode_upload(&upload->body, &upload->options, FUZZ_INFLATED_BYTES_MAX, &upload->decoded, &error);
    FUZZ_REQUIRE(status == SW_OK || (error.detail[0] && sw_utf8_is_clean(sw_text(error.detail))));
    return status == SW_OK && !upload->decoded.recording->holds_nothing;
}

static void run_upload(sw_slice input)
{
    call made;
    sw_incoming upload = {0};
    if (begin_call(&made, input, SW_ROUTE_UPLOAD) && decode_upload(&made, &upload))
        fuzz_sometimes_store(input, upload.decoded.recording);
    sw_incoming_free(&upload);
    end_call(&made);
}

/* Rows of every table, and the profiles of two releases as a Pyroscope agent sends them. */
static sw_store *fill_store(void)
{
    static const char *const profiles[] = {
        "/ingest?name=shop.cpu{zone=eu,version=1}&from=1700000000&until=1700000010\n\nmain;parse 30\nmain;draw 10",
        "/ingest?name=shop.cpu{zone=eu,version=1}&from=1700000010&until=1700000020\n\nmain;parse 32\nmain;draw 11",
        "/ingest?name=shop.cpu{zone=eu,version=2}&from=1700000020&until=1700000030\n\nmain;parse 90\nmain;a;parse 4",
    };
    sw_store *store = fuzz_open_store(disk_files(disk_create()));
    FUZZ_REQUIRE(store);
    for (size_t i = 0; i < SW_COUNT(profiles); i++) {
        call made;
        sw_incoming upload = {0};
        FUZZ_REQUIRE(begin_call(&made, sw_text(profiles[i]), SW_ROUTE_UPLOAD) && decode_upload(&made, &upload));
        FUZZ_REQUIRE(sw_sink_apply_and_wait(sw_store_sink(store), upload.decoded.recording).status == SW_OK);
        sw_incoming_free(&upload);
        end_call(&made);
        FUZZ_REQUIRE(store_seeded(store, i, 8).status == SW_OK);
        FUZZ_REQUIRE(i != 1 || sw_store_seal(store, &(sw_error){0}) == SW_OK);
    }
    return store;
}

/* These answer from parts of a running server. */
static bool needs_server(const sw_route *route)
{
    static const char *const paths[] = {"/v1/orders", "/v1/clients", "/v1/targets", "/v1/symbols", "/metrics"};
    bool found = false;
    for (size_t i = 0; i < SW_COUNT(paths); i++)
        found |= sw_slice_starts_with(sw_text(route->path), paths[i]);
    return found;
}

static void run_query(sw_slice input)
{
    static sw_store *store;
    static sw_symbol_store *symbols;
    if (!store) {
        store = fill_store();
        symbols = sw_symbol_store_create(sw_store_source(store), FUZZ_INFLATED_BYTES_MAX);
    }
    call made;
    if (begin_call(&made, input, SW_ROUTE_QUERY) && !needs_server(made.route)) {
        made.request.sink = sw_store_sink(store);
        made.request.source = sw_store_source(store);
        made.request.symbols = strstr(made.route->path, "/debuginfo.") ? symbols : NULL;
        fuzz_serve(made.route, &made.request);
    }
    end_call(&made);
}

const fuzz_target request_targets[] = {{"upload", run_upload, NULL}, {"query", run_query, NULL}, {0}};
