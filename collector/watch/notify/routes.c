#include "watch/notify/routes.h"

#include <curl/curl.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <unistd.h>

#include "base/utf8.h"
#include "base/words.h"
#include "ingest/tenant_name.h"

#define ALERTS_PATH "/api/v2/alerts"
#define ENCODED_SECRET_PREFIX "whsec_"

typedef struct {
    sw_notify_route *route;
    const char *selector;
    const char *secret;
} draft;

static sw_status read_setting(void *context, sw_slice name, const char *value, sw_error *error)
{
    draft *line = context;
    sw_notify_route *route = line->route;
    const sw_setting settings[] = {{"tenant", &route->tenant}, {"selector", &line->selector},
                                   {"secret", &line->secret},  {"token", &route->token},
                                   {"proxy", &route->proxy},   {"ca_file", &route->ca_file}};
    return sw_settings_set(settings, SW_COUNT(settings), "tenant, selector, secret, token, proxy and ca_file", name,
                           value, error);
}

static sw_status settle_url(sw_notify_route *route, sw_slice text, sw_arena *memory, sw_error *error)
{
    if (!sw_slice_starts_with(text, "http://") && !sw_slice_starts_with(text, "https://"))
        return SW_FAIL(error, SW_ERR_MALFORMED, "it must start with an http:// or https:// URL");
    size_t path_end = strcspn((const char *)text.data, "?#");
    const char *query = (const char *)text.data + path_end;
    const char *suffix = "";
    if (route->kind == SW_RECEIVER_ALERTMANAGER) {
        path_end -= text.data[path_end - 1] == '/';
        suffix = sw_slice_ends_with(sw_slice_of(text.data, path_end), ALERTS_PATH) ? "" : ALERTS_PATH;
    }
    char *whole = sw_arena_alloc(memory, text.size + sizeof ALERTS_PATH, 1);
    CURLU *url = whole ? curl_url() : NULL;
    if (!url)
        return SW_FAIL_MEMORY(error);
    CURLUcode code = curl_url_set(url, CURLUPART_URL, (const char *)text.data, 0);
    curl_url_cleanup(url);
    stpcpy(stpcpy(mempcpy(whole, text.data, path_end), suffix), query);
    route->url = whole;
    return code == CURLUE_OK ? SW_OK : SW_FAIL(error, SW_ERR_MALFORMED, "its URL: %s", curl_url_strerror(code));
}

static sw_status settle_key(sw_notify_route *route, sw_slice secret, sw_arena *memory, sw_error *error)
{
    route->key = sw_arena_copy(memory, secret);
    if (!route->key.data)
        return SW_FAIL_MEMORY(error);
    if (!sw_slice_starts_with(secret, ENCODED_SECRET_PREFIX))
        return SW_OK;
    sw_slice encoded = sw_slice_after(secret, strlen(ENCODED_SECRET_PREFIX));
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (base64_decode_update(&decoder, &route->key.size, (uint8_t *)route->key.data, encoded.size,
                             (const char *)encoded.data) &&
        route->key.size)
        return SW_OK;
    return SW_FAIL(error, SW_ERR_MALFORMED, "a secret that starts with " ENCODED_SECRET_PREFIX " must go on in base64");
}

static sw_status read_route(sw_notify_route *route, const char *given, const char *usual_secret, sw_arena *memory,
                            sw_error *error)
{
    if (!sw_utf8_is_clean(sw_text(given)))
        return SW_FAIL(error, SW_ERR_MALFORMED, "it is not UTF-8 text");
    char *text = (char *)sw_arena_copy(memory, sw_text(given)).data;
    char *url = NULL;
    draft line = {.route = route};
    SW_TRY(text ? sw_words_take(&text, &url, error) : SW_FAIL_MEMORY(error));
    SW_TRY(settle_url(route, sw_text(url), memory, error));
    SW_TRY(sw_words_read_settings(text, read_setting, &line, error));
    if (route->tenant)
        SW_TRY(sw_tenant_name_check(sw_text(route->tenant), error));
    if (line.selector)
        SW_TRY_AT(sw_selector_parse(sw_text(line.selector), &route->selector, error), error,
                  "its selector, which is written selector='{name=\"value\"}'");
    if (route->ca_file && access(route->ca_file, R_OK) != 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "its ca_file cannot be read: %m");
    if (line.secret && route->kind != SW_RECEIVER_WEBHOOK)
        return SW_FAIL(error, SW_ERR_MALFORMED, "Alertmanager checks no signature; use token=, or a user in the URL");
    const char *secret = line.secret ? line.secret : usual_secret;
    return secret ? settle_key(route, sw_text(secret), memory, error) : SW_OK;
}

static uint64_t identify(const sw_notify_route *route)
{
    sw_identity id = sw_identity_add_number((sw_identity){0}, route->kind);
    id = sw_identity_add(id, sw_text(route->url ? route->url : ""));
    id = sw_identity_add(id, sw_text(route->tenant ? route->tenant : ""));
    for (size_t i = 0; i < sw_selector_count(route->selector); i++)
        id = sw_selector_identify(route->selector, i, id);
    return id.low;
}

static sw_status add_routes(sw_notify_routes *routes, sw_receiver_kind kind, sw_route_lines lines, const char *secret,
                            sw_error *error)
{
    bool is_webhook = kind == SW_RECEIVER_WEBHOOK;
    const char *option = is_webhook ? "--notify-url" : "--alertmanager-url";
    if (lines.count > SW_NOTIFY_ROUTES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "%s: the limit is %d", option, SW_NOTIFY_ROUTES_MAX);
    for (size_t i = 0; i < lines.count; i++) {
        if (!SW_VEC_PUSH(&routes->list, (sw_notify_route){.kind = kind}))
            return SW_FAIL_MEMORY(error);
        sw_notify_route *route = &routes->list.items[routes->list.count - 1];
        (void)snprintf(route->name, sizeof route->name, "%s-%u", is_webhook ? "webhook" : "alertmanager",
                       (unsigned)i + 1);
        SW_TRY_AT(read_route(route, lines.items[i], secret, &routes->memory, error), error, "%s %zu", option, i + 1);
        route->id = identify(route);
        for (const sw_notify_route *other = routes->list.items; other < route; other++) {
            if (other->id == route->id)
                return SW_FAIL(error, SW_ERR_MALFORMED, "%s %zu: it repeats an earlier one", option, i + 1);
        }
    }
    return SW_OK;
}

sw_status sw_notify_routes_parse(const sw_notify_settings *settings, sw_notify_routes *routes, sw_error *error)
{
    *routes = (sw_notify_routes){0};
    SW_TRY(add_routes(routes, SW_RECEIVER_WEBHOOK, settings->webhooks, settings->secret, error));
    SW_TRY(add_routes(routes, SW_RECEIVER_ALERTMANAGER, settings->alertmanagers, NULL, error));
    sw_notify_route kafka = {.kind = SW_RECEIVER_KAFKA, .name = "kafka", .kafka = settings->kafka};
    kafka.id = identify(&kafka);
    return !settings->kafka || SW_VEC_PUSH(&routes->list, kafka) ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_notify_routes_free(sw_notify_routes *routes)
{
    for (size_t i = 0; i < routes->list.count; i++)
        sw_selector_free(routes->list.items[i].selector);
    SW_VEC_FREE(&routes->list);
    sw_arena_free(&routes->memory);
}
