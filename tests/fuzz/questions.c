#include "targets.h"

#include "api/route_table.h"
#include "base/utf8.h"
#include "crash/triage/triage.h"

typedef struct {
    const char *path;
    const char *parameters[6]; /* names and values, in turn */
} question;

static const question questions[] = {
    {"/v1/top", {"type", "samples"}},
    {"/v1/flame", {"type", "samples"}},
    {"/v1/flame", {"type", "samples", "selector", "zone=\"a\""}},
    {"/v1/series", {"type", "samples", "group_by", "instance"}},
    {"/v1/series", {"type", "samples", "group_by", "thread_name"}},
    {"/v1/export", {"type", "samples", "format", "pprof"}},
    {"/v1/labels", {0}},
    {"/v1/frames", {0}},
    {"/v1/spans", {0}},
    {"/v1/pauses", {0}},
    {"/v1/contention", {0}},
    {"/v1/counters", {0}},
    {"/v1/gauges", {0}},
    {"/v1/recordings", {0}},
    {"/v1/crashes", {0}},
};

sw_store *fuzz_open_store(const sw_files *files)
{
    sw_store_options options = sw_store_options_default(FUZZ_DIRECTORY, sw_memory_limit());
    options.files = files;
    options.background = false;
    sw_store *store = NULL;
    return sw_store_open(&options, &store, &(sw_error){0}) == SW_OK ? store : NULL;
}

void fuzz_serve(const sw_route *route, const sw_request *request)
{
    sw_request with_walks = *request;
    with_walks.walks = sw_crash_walks_create(request->source, SIZE_MAX);
    with_walks.triage = sw_triage_create(request->source, request->symbols, with_walks.walks, SIZE_MAX);
    FUZZ_REQUIRE(with_walks.walks && with_walks.triage);
    sw_response response = {.content_type = "application/json"};
    sw_error error = {0};
    if (route->handle(&with_walks, &response, &error) != SW_OK)
        FUZZ_REQUIRE(error.detail[0] && sw_utf8_is_clean(sw_text(error.detail)));
    else if (!response.body.failed && strcmp(response.content_type, "application/json") == 0)
        FUZZ_REQUIRE(sw_utf8_is_clean(sw_buffer_slice(&response.body)));
    sw_buffer_free(&response.body);
    sw_triage_destroy(with_walks.triage);
    sw_crash_walks_destroy(with_walks.walks);
}

static void ask(sw_source *source, const question *asked)
{
    sw_parameter parameters[4] = {{sw_text("from"), sw_text("0")}};
    sw_request request = {.method = "GET",
                          .parameters = parameters,
                          .parameter_count = 1,
                          .tenant = sw_text(SW_DEFAULT_TENANT),
                          .source = source,
                          .now_ns = SW_START_MAX};
    for (const char *const *pair = asked->parameters; *pair; pair += 2)
        parameters[request.parameter_count++] = (sw_parameter){sw_text(pair[0]), sw_text(pair[1])};
    fuzz_serve(sw_route_find("GET", asked->path).route, &request);
}

void fuzz_ask_everything(sw_source *source)
{
    for (size_t i = 0; i < SW_COUNT(questions); i++)
        ask(source, &questions[i]);
}
