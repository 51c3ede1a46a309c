#include "symbols/servers/server_list.h"

#include <curl/curl.h>

#include "encoding/text_fields.h"
#include "model/names.h"

/* Writes a URL in the form of `shown`, with its dot segments resolved. False unless it is one of HTTP or HTTPS. */
static bool normalize(sw_slice text, sw_buffer *out)
{
    static const CURLUPart wanted[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT, CURLUPART_PATH};
    char *parts[SW_COUNT(wanted)] = {0};
    sw_buffer_clear(out);
    sw_buffer_put(out, text);
    CURLU *url = curl_url();
    bool good = url && sw_buffer_text(out) && curl_url_set(url, CURLUPART_URL, sw_buffer_text(out), 0) == CURLUE_OK;
    for (size_t i = 0; good && i < SW_COUNT(wanted); i++)
        good = curl_url_get(url, wanted[i], &parts[i], CURLU_DEFAULT_PORT) == CURLUE_OK;
    good = good && (strcmp(parts[0], "http") == 0 || strcmp(parts[0], "https") == 0);
    sw_buffer_clear(out);
    if (good)
        sw_buffer_printf(out, "%s://%s:%s%s%s", parts[0], parts[1], parts[2], parts[3],
                         sw_slice_ends_with(sw_text(parts[3]), "/") ? "" : "/");
    for (size_t i = 0; i < SW_COUNT(wanted); i++)
        curl_free(parts[i]);
    curl_url_cleanup(url);
    return good && sw_buffer_text(out);
}

static sw_status read_setting(sw_symbol_server *server, sw_slice word, sw_buffer *scratch, sw_error *error)
{
    sw_slice name = sw_name_before(word, "=");
    sw_slice value = sw_slice_after(word, SW_MIN(name.size + 1, word.size));
    size_t added = 0;
    if (value.size && sw_slice_is(name, "tenant"))
        added = sw_key_set_add(&server->tenants, value);
    else if (sw_slice_is(name, "redirect") && normalize(value, scratch))
        added = sw_key_set_add(&server->redirects, sw_buffer_slice(scratch));
    else if (sw_slice_is(name, "proxy") && !server->proxy.size && normalize(value, scratch))
        sw_buffer_put(&server->proxy, value);
    else
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "after the URL may come only tenant=NAME, redirect=URL and one proxy=URL");
    return added == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status read_line(sw_symbol_server *server, sw_slice line, sw_error *error)
{
    sw_slice url = sw_take_word(&line);
    if (!normalize(url, &server->shown) || sw_slice_contains(url, "?") || sw_slice_contains(url, "#"))
        return SW_FAIL(error, SW_ERR_MALFORMED, "it must start with an http:// or https:// URL that has no query");
    while (sw_slice_ends_with(url, "/"))
        url.size--;
    sw_buffer_put(&server->url, url);
    sw_buffer scratch = {0};
    sw_status status = SW_OK;
    for (sw_slice word; status == SW_OK && (word = sw_take_word(&line)).size;)
        status = read_setting(server, word, &scratch, error);
    sw_buffer_free(&scratch);
    SW_TRY(status);
    return sw_buffer_text(&server->url) && sw_buffer_text(&server->proxy) ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_symbol_servers_parse(const sw_symbol_server_settings *settings, sw_symbol_servers *servers,
                                  sw_error *error)
{
    static const char *const options[SW_SERVER_KINDS] = {"--debuginfod-url", "--symbol-server-url"};
    *servers = (sw_symbol_servers){0};
    for (sw_symbol_server_kind kind = 0; kind < SW_SERVER_KINDS; kind++) {
        for (size_t i = 0; i < settings->lines[kind].count; i++) {
            if (!SW_VEC_PUSH(servers, (sw_symbol_server){.kind = kind}))
                return SW_FAIL_MEMORY(error);
            SW_TRY_AT(read_line(&servers->items[servers->count - 1], sw_text(settings->lines[kind].items[i]), error),
                      error, "%s number %zu", options[kind], i + 1);
        }
    }
    return SW_OK;
}

void sw_symbol_servers_free(sw_symbol_servers *servers)
{
    for (size_t i = 0; i < servers->count; i++) {
        sw_symbol_server *server = &servers->items[i];
        sw_buffer_free(&server->url);
        sw_buffer_free(&server->shown);
        sw_buffer_free(&server->proxy);
        sw_key_set_free(&server->tenants);
        sw_key_set_free(&server->redirects);
    }
    SW_VEC_FREE(servers);
}

bool sw_symbol_server_serves(const sw_symbol_server *server, sw_slice tenant)
{
    return server->tenants.keys.count == 0 || sw_key_set_find(&server->tenants, tenant) != SW_NO_KEY;
}

bool sw_symbol_servers_allow(const sw_symbol_servers *servers, const sw_symbol_server *asked, sw_slice tenant,
                             const char *url)
{
    sw_buffer normal = {0};
    sw_slice target = normalize(sw_text(url), &normal) ? sw_buffer_slice(&normal) : sw_text("");
    bool allowed = false;
    for (size_t i = 0; i < servers->count; i++)
        allowed |= sw_symbol_server_serves(&servers->items[i], tenant) &&
                   sw_slice_starts_with(target, (const char *)servers->items[i].shown.data);
    for (size_t i = 0; i < asked->redirects.keys.count; i++)
        allowed |= sw_slice_starts_with(target, (const char *)asked->redirects.keys.items[i].data);
    sw_buffer_free(&normal);
    return allowed;
}
