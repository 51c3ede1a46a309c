#include "cli/endpoint.h"

#include <unistd.h>

#include "base/log.h"
#include "cli/input.h"

#define FILE_BYTES_MAX ((size_t)8 << 20)

static sw_status read_file(const char *option, const char *path, sw_buffer *content, sw_error *error)
{
    sw_status status = sw_input_read(path, FILE_BYTES_MAX, content, error);
    if (status == SW_OK && !sw_buffer_text(content))
        status = SW_FAIL_MEMORY(error);
    if (status != SW_OK)
        sw_error_locate(error, "--%s %s", option, path);
    return status;
}

sw_status sw_endpoint_load_tokens(sw_endpoint *endpoint, sw_error *error)
{
    const char *path = endpoint->settings->tokens;
    sw_buffer text = {0};
    size_t count = 0;
    sw_status status = read_file("tokens", path, &text, error);
    if (status == SW_OK && (status = sw_tokens_load(endpoint->tokens, sw_buffer_slice(&text), &count, error)) != SW_OK)
        sw_error_locate(error, "--tokens %s", path);
    sw_buffer_free(&text);
    if (status == SW_OK)
        sw_log(count ? SW_LOG_INFO : SW_LOG_WARN, "read %zu token%s from %s", count, count == 1 ? "" : "s", path);
    return status;
}

sw_status sw_endpoint_load_certificate(sw_endpoint *endpoint, sw_error *error)
{
    const sw_serve_settings *settings = endpoint->settings;
    sw_buffer chain = {0};
    sw_buffer key = {0};
    sw_status status = read_file("tls-cert", settings->tls_certificate, &chain, error);
    if (status == SW_OK)
        status = read_file("tls-key", settings->tls_key, &key, error);
    if (status == SW_OK)
        status = sw_certificate_load(endpoint->certificate, sw_buffer_slice(&chain), sw_buffer_slice(&key), error);
    sw_buffer_free(&chain);
    sw_buffer_free(&key);
    if (status == SW_OK)
        sw_log(SW_LOG_INFO, "read the certificate from %s", settings->tls_certificate);
    return status;
}

sw_status sw_endpoint_open(sw_endpoint *endpoint, const sw_serve_settings *settings, sw_error *error)
{
    *endpoint = (sw_endpoint){.settings = settings, .listener.socket = -1};
    bool needs_sign_in = sw_serve_needs_sign_in(settings);
    endpoint->tokens = needs_sign_in ? sw_tokens_create() : NULL;
    if (needs_sign_in && !endpoint->tokens)
        return SW_FAIL_MEMORY(error);
    if (settings->tokens)
        SW_TRY(sw_endpoint_load_tokens(endpoint, error));
    if (settings->proxy_addresses.count) {
        sw_proxy_settings proxy = sw_serve_proxy(settings);
        endpoint->proxy = sw_proxy_create();
        SW_TRY(endpoint->proxy ? sw_proxy_configure(endpoint->proxy, &proxy, error) : SW_FAIL_MEMORY(error));
    }
    if (settings->tls_key) {
        endpoint->certificate = sw_certificate_create();
        SW_TRY(endpoint->certificate ? sw_endpoint_load_certificate(endpoint, error) : SW_FAIL_MEMORY(error));
    }
    SW_TRY(sw_listener_open(settings->listen, &endpoint->listener, error));
    const char *address = endpoint->listener.address;
    bool serves_data = strcmp(settings->role, "builder") != 0;
    if (!serves_data || endpoint->listener.is_loopback ||
        (settings->tokens ? settings->tls_key != NULL : needs_sign_in))
        return SW_OK;
    if (settings->tokens)
        sw_log(SW_LOG_WARN, "without --tls-cert, tokens reach %s in the clear", address);
    else if (settings->allow_anonymous)
        sw_log(SW_LOG_WARN, "anyone who can reach %s can upload, read and delete", address);
    else
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "anyone who can reach %s could read and delete all data; give --tokens FILE (see 'stackwell "
                       "token --help'), or --allow-anonymous",
                       address);
    return SW_OK;
}

void sw_endpoint_close(sw_endpoint *endpoint)
{
    if (endpoint->listener.socket >= 0)
        close(endpoint->listener.socket);
    sw_tokens_destroy(endpoint->tokens);
    sw_proxy_destroy(endpoint->proxy);
    sw_certificate_destroy(endpoint->certificate);
}

void sw_endpoint_hand_over(sw_endpoint *endpoint, sw_collector_options *options)
{
    const sw_serve_settings *settings = endpoint->settings;
    options->endpoint.socket = endpoint->listener.socket;
    endpoint->listener.socket = -1;
    options->access = (sw_access_rules){.tokens = endpoint->tokens,
                                        .proxy = endpoint->proxy,
                                        .cors_origins = settings->cors_origins.items,
                                        .cors_origin_count = settings->cors_origins.count,
                                        .hosts = settings->allowed_hosts.items,
                                        .host_count = settings->allowed_hosts.count};
    options->endpoint.certificate = endpoint->certificate;
}
