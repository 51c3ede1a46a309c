/* The parsers of what a request or an operator gives, other than an upload's format. */
#include "targets.h"

#include "base/quantity.h"
#include "base/utf8.h"
#include "encoding/inflate.h"
#include "encoding/inflated_size.h"
#include "encoding/multipart.h"
#include "formats/empty_records.h"
#include "http/proxy.h"
#include "http/tokens.h"
#include "query/fleet/library.h"
#include "steering/clients.h"

static void run_selector(sw_slice input)
{
    sw_selector *selector = NULL;
    sw_error error;
    if (!sw_utf8_is_clean(input) || sw_selector_parse(input, &selector, &error) != SW_OK)
        return;
    bool matches = false;
    for (size_t i = 0; i < sw_selector_count(selector); i++)
        sw_selector_test(selector, i, sw_text("eu-west-1"), &matches, &error);
    sw_selector_free(selector);
}

/* A function's name, its file and its module, a line each. */
static void run_code_names(sw_slice input)
{
    sw_slice parts[3] = {0};
    for (size_t i = 0; i < SW_COUNT(parts) && input.size; i++) {
        parts[i] = sw_name_before(input, "\n");
        input = sw_slice_after(input, SW_MIN(parts[i].size + 1, input.size));
    }
    sw_name_pool pool = {0};
    sw_known_code code = sw_code_identify((sw_code_words){parts[0], parts[1], parts[2], input.size > 0}, &pool);
    FUZZ_REQUIRE(code.name.size > 0);
    for (size_t i = 0; i < SW_COUNT(parts) && sw_utf8_is_clean(parts[i]); i++)
        FUZZ_REQUIRE(i < 2 || (sw_utf8_is_clean(code.name) && sw_utf8_is_clean(code.library.name)));
    sw_arena_free(&pool.arena);
}

static void run_quantities(sw_slice input)
{
    sw_error error;
    sw_parse_integer(input, INT64_MIN, INT64_MAX, &(int64_t){0}, &error);
    sw_parse_real(input, &(double){0}, &error);
    sw_parse_size(input, &(uint64_t){0}, &error);
    int64_t value = 0;
    FUZZ_REQUIRE(sw_parse_duration(input, &value, &error) != SW_OK || value >= 0);
    FUZZ_REQUIRE(sw_parse_time(input, SW_START_MAX, &value, NULL, &error) != SW_OK ||
                 (value >= SW_TIME_MIN && value <= SW_TIME_MAX));
    FUZZ_REQUIRE(sw_utf8_is_clean(sw_text(sw_client_parse(input).library)));
}

static void run_tokens(sw_slice input)
{
    sw_tokens *tokens = sw_tokens_create();
    FUZZ_REQUIRE(tokens);
    sw_tokens_load(tokens, input, &(size_t){0}, &(sw_error){0});
    FUZZ_REQUIRE(!sw_tokens_check(tokens, input, &(sw_grant){0}));
    sw_tokens_destroy(tokens);
}

/* The first line is the proxy's address, and the rest a grant. */
static void run_proxy(sw_slice input)
{
    sw_arena memory = {0};
    const char *address = (const char *)sw_arena_copy(&memory, fuzz_take_line(&input)).data;
    const char *grant = (const char *)sw_arena_copy(&memory, input).data;
    sw_proxy *proxy = sw_proxy_create();
    if (proxy && address && grant) {
        sw_proxy_configure(proxy, &(sw_proxy_settings){"User", "Groups", &address, 1, &grant, 1}, &(sw_error){0});
        const sw_request request = {.headers = &(sw_parameter){sw_text("User"), input}, .header_count = 1};
        FUZZ_REQUIRE(sw_proxy_identify(proxy, -1, &request, &(sw_grant){0}).size == 0);
    }
    sw_proxy_destroy(proxy);
    sw_arena_free(&memory);
}

/* The first line is the Content-Type. */
static void run_multipart(sw_slice input)
{
    sw_slice body = input;
    sw_slice type = fuzz_take_line(&body);
    sw_multipart form = {0};
    sw_status status = sw_multipart_parse(type, body, &form, &(sw_error){0});
    for (size_t i = 0; status == SW_OK && i < form.parts.count; i++) {
        sw_slice content = form.parts.items[i].content;
        FUZZ_REQUIRE(content.size == 0 ||
                     (content.data >= body.data && content.data + content.size <= body.data + body.size));
    }
    sw_multipart_free(&form);
}

static void run_inflate(sw_slice input)
{
    const size_t limit = (size_t)1 << 18;
    sw_buffer plain = {0};
    uint64_t gzip_size = sw_gzip_measure(input, limit);
    uint64_t zstd_size = sw_zstd_measure(input, limit);
    sw_deflate_measure(input, limit);
    if (sw_is_compressed(input) && sw_inflate(input, limit, &plain, &(sw_error){0}) == SW_OK) {
        FUZZ_REQUIRE(plain.size <= limit);
        FUZZ_REQUIRE(input.data[0] == 0x1F ? gzip_size == plain.size : zstd_size <= plain.size);
    }
    sw_buffer_free(&plain);
}

/* The input is repeated to a size that is looked at. */
static void run_empty_records(sw_slice input)
{
    sw_buffer repeated = {0};
    sw_buffer_put(&repeated, input);
    sw_slice end = sw_slice_after(input, input.size / 2);
    while (end.size && repeated.size <= SW_EMPTY_RECORDS_MAX && !repeated.failed)
        sw_buffer_put(&repeated, end);
    sw_status status = sw_empty_records_check(sw_buffer_slice(&repeated), &(sw_error){0});
    FUZZ_REQUIRE(status == SW_OK || status == SW_ERR_LIMIT);
    sw_buffer_free(&repeated);
}

const fuzz_target text_targets[] = {
    {"selector", run_selector, NULL},
    {"code-names", run_code_names, NULL},
    {"quantities", run_quantities, NULL},
    {"tokens", run_tokens, NULL},
    {"proxy", run_proxy, NULL},
    {"multipart", run_multipart, NULL},
    {"inflate", run_inflate, NULL},
    {"empty-records", run_empty_records, NULL},
    {0},
};
