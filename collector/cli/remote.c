#include "cli/remote.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/version.h"
#include "cli/terminal.h"
#include "encoding/json/reader.h"
#include "http/upload.h"
#include "model/names.h"

/* Enough for a collector that is just starting, and short enough for someone who has mistyped the address. */
#define FIRST_CONTACT_PATIENCE (2 * SW_SECOND)
#define PAUSE_MIN (100 * SW_MILLISECOND)
#define PAUSE_MAX (5 * SW_SECOND)
#define CONNECT_SECONDS_MAX 10L
#define SILENT_SECONDS_MAX 600L

static size_t keep_reply(char *data, size_t size, size_t count, void *context)
{
    sw_buffer *reply = context;
    sw_buffer_put(reply, sw_slice_of(data, size * count));
    return reply->failed ? 0 : size * count;
}

static void put_address(CURLU *url, sw_buffer *out)
{
    char *text = NULL;
    out->failed = curl_url_get(url, CURLUPART_URL, &text, 0) != CURLUE_OK;
    sw_slice address = sw_text(text ? text : "");
    while (address.size && address.data[address.size - 1] == '/')
        address.size--;
    sw_buffer_put(out, address);
    curl_free(text);
}

static bool is_loopback(CURLU *url)
{
    char *host = NULL;
    curl_url_get(url, CURLUPART_HOST, &host, 0);
    bool found = host && (strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
                          (strncmp(host, "127.", 4) == 0 && !host[strspn(host, "0123456789.")]));
    curl_free(host);
    return found;
}

static sw_status set_address(sw_remote *remote, const char *server, sw_error *error)
{
    CURLU *url = curl_url();
    CURLUcode code = url ? curl_url_set(url, CURLUPART_URL, server, CURLU_GUESS_SCHEME) : CURLUE_OUT_OF_MEMORY;
    if (code == CURLUE_OK) {
        curl_url_set(url, CURLUPART_QUERY, NULL, 0);
        curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
        put_address(url, &remote->address);
        curl_url_set(url, CURLUPART_USER, NULL, 0);
        curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
        put_address(url, &remote->shown_address);
        /* libcurl would send even these through http_proxy, to which they mean another machine. */
        if (is_loopback(url))
            curl_easy_setopt(remote->curl, CURLOPT_PROXY, "");
    }
    curl_url_cleanup(url);
    if (code != CURLUE_OK)
        return SW_FAIL(error, SW_ERR_MALFORMED, "--server is not a URL such as http://127.0.0.1:4040: %s",
                       curl_url_strerror(code));
    return sw_buffer_text(&remote->address) && sw_buffer_text(&remote->shown_address) ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_remote_open(sw_remote *remote, const sw_remote_settings *settings, sw_error *error)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *remote = (sw_remote){.curl = curl_easy_init(), .patience_ns = 10 * SW_SECOND};
    CURL *curl = remote->curl;
    if (!curl)
        return SW_FAIL_MEMORY(error);
    for (const char *at = settings->token; at && *at; at++) {
        if (!isgraph((unsigned char)*at))
            return SW_FAIL(error, SW_ERR_MALFORMED, "--token holds a space or a control character");
    }
    if (settings->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings->token);
    }
    if (settings->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca_file);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "stackwell/" SW_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &remote->reply);
    return set_address(remote, settings->server ? settings->server : "", error);
}

bool sw_remote_is_incomplete(const sw_remote *remote)
{
    struct curl_header *header = NULL;
    return curl_easy_header(remote->curl, "Stackwell-Complete", 0, CURLH_HEADER, -1, &header) == CURLHE_OK &&
           strcmp(header->value, "false") == 0;
}

void sw_remote_close(sw_remote *remote)
{
    curl_easy_cleanup(remote->curl);
    curl_global_cleanup();
    sw_buffer_free(&remote->address);
    sw_buffer_free(&remote->shown_address);
    sw_buffer_free(&remote->reply);
}

void sw_target_put(sw_buffer *target, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    target->failed |= !escaped;
    sw_buffer_put(target, sw_text(escaped ? escaped : ""));
    curl_free(escaped);
}

void sw_target_add(sw_buffer *target, const char *name, const char *value)
{
    if (!value || target->failed)
        return;
    sw_buffer_printf(target, "%c%s=", memchr(target->data, '?', target->size) ? '&' : '?', name);
    sw_target_put(target, value);
}

static void explain_refusal(const sw_remote *remote, long status, sw_error *error)
{
    sw_json_document document;
    sw_slice detail =
        sw_json_text(sw_json_get(sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, error), "detail"));
    if (detail.size)
        sw_error_set(error, "%.*s (HTTP %ld)", (int)SW_MIN(detail.size, 480), (const char *)detail.data, status);
    else
        sw_error_set(error, "%s answered HTTP %ld, and not in a collector's words; check --server",
                     (const char *)remote->shown_address.data, status);
    sw_json_close(&document);
}

static bool may_pass(CURLcode code)
{
    return code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_OPERATION_TIMEDOUT ||
           code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR || code == CURLE_GOT_NOTHING ||
           code == CURLE_PARTIAL_FILE;
}

/* SW_ERR_BUSY if it is worth trying again. A query's 503 usually means that it took too long, and would again. */
static sw_status attempt(sw_remote *remote, bool is_upload, sw_error *error)
{
    sw_buffer_clear(&remote->reply);
    CURLcode code = curl_easy_perform(remote->curl);
    long request_bytes = 0;
    curl_easy_getinfo(remote->curl, CURLINFO_REQUEST_SIZE, &request_bytes);
    remote->reached |= request_bytes > 0;
    if (code != CURLE_OK)
        return SW_FAIL(error, may_pass(code) ? SW_ERR_BUSY : SW_ERR_IO, "cannot reach %s: %s%s",
                       (const char *)remote->shown_address.data, curl_easy_strerror(code),
                       remote->reached ? "" : "; start a collector with 'stackwell serve', or set --server");
    long status = 0;
    curl_easy_getinfo(remote->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200)
        return SW_OK;
    explain_refusal(remote, status, error);
    if (status == 404 || status == 409)
        return status == 404 ? SW_ERR_NOT_FOUND : SW_ERR_CONFLICT;
    return status == 429 || (is_upload && status >= 502 && status <= 504) ? SW_ERR_BUSY : SW_ERR_MALFORMED;
}

/* What the collector asked for, or `usual_ns`; and up to a quarter more, so that senders do not return together. */
static int64_t choose_pause(const sw_remote *remote, int64_t usual_ns)
{
    curl_off_t asked_seconds = 0;
    curl_easy_getinfo(remote->curl, CURLINFO_RETRY_AFTER, &asked_seconds);
    int64_t pause_ns = SW_MAX(usual_ns, SW_MIN(SW_MAX(asked_seconds, 0), 60) * SW_SECOND);
    return pause_ns + (int64_t)(sw_identity_random().low % (uint64_t)(pause_ns / 4));
}

static sw_status call(sw_remote *remote, sw_buffer *target, bool is_upload, sw_error *error)
{
    sw_buffer url = {.failed = target->failed};
    sw_buffer_put(&url, sw_buffer_slice(&remote->address));
    sw_buffer_put(&url, sw_buffer_slice(target));
    bool has_url = sw_buffer_text(&url) && curl_easy_setopt(remote->curl, CURLOPT_URL, url.data) == CURLE_OK;
    sw_buffer_free(&url);
    if (!has_url)
        return SW_FAIL_MEMORY(error);

    int64_t waited_ns = 0;
    for (int64_t usual_ns = PAUSE_MIN;; usual_ns = SW_MIN(usual_ns * 2, PAUSE_MAX)) {
        int64_t began_ns = sw_clock_monotonic();
        sw_status status = attempt(remote, is_upload, error);
        remote->gave_up = status == SW_ERR_BUSY || status == SW_ERR_IO;
        if (status != SW_ERR_BUSY)
            return status;
        int64_t pause_ns = choose_pause(remote, usual_ns);
        /* A long upload that fails near its end still gets another try. */
        waited_ns += pause_ns + (waited_ns || !remote->reached ? sw_clock_monotonic() - began_ns : 0);
        if (waited_ns > (remote->reached ? remote->patience_ns : SW_MIN(remote->patience_ns, FIRST_CONTACT_PATIENCE)))
            return status;
        if (remote->reached && usual_ns == PAUSE_MIN)
            sw_print_line(stderr, "trying again: %s", error->detail);
        nanosleep(&(struct timespec){pause_ns / SW_SECOND, pause_ns % SW_SECOND}, NULL);
    }
}

sw_status sw_remote_get(sw_remote *remote, sw_buffer *target, sw_error *error)
{
    curl_easy_setopt(remote->curl, CURLOPT_HTTPGET, 1L);
    return call(remote, target, false, error);
}

sw_status sw_remote_delete(sw_remote *remote, sw_buffer *target, sw_error *error)
{
    curl_easy_setopt(remote->curl, CURLOPT_CUSTOMREQUEST, "DELETE");
    sw_status status = sw_remote_get(remote, target, error);
    curl_easy_setopt(remote->curl, CURLOPT_CUSTOMREQUEST, NULL);
    return status;
}

/* A header cannot hold control characters, and loses a space at its start. */
static void format_file_header(const char *path, char *line, size_t size)
{
    char *name = line + snprintf(line, size, SW_FILE_HEADER ": ");
    snprintf(name, size - (size_t)(name - line), "%s", (const char *)sw_path_file_name(sw_text(path)).data);
    for (char *at = name; *at; at++) {
        if (iscntrl((unsigned char)*at) || (at == name && *at == ' '))
            *at = '_';
    }
}

sw_status sw_remote_post(sw_remote *remote, sw_buffer *target, sw_slice body, const sw_remote_file *file,
                         sw_error *error)
{
    char file_line[512];
    char key_line[128];
    struct curl_slist key_header = {.data = key_line};
    struct curl_slist file_header = {.data = file_line, .next = file && file->key ? &key_header : NULL};
    struct curl_slist headers = {.data = "Content-Type: application/octet-stream", .next = file ? &file_header : NULL};
    if (file) {
        format_file_header(file->path, file_line, sizeof file_line);
        snprintf(key_line, sizeof key_line, "Idempotency-Key: %s", file->key ? file->key : "");
    }
    curl_easy_setopt(remote->curl, CURLOPT_HTTPHEADER, &headers);
    curl_easy_setopt(remote->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    curl_easy_setopt(remote->curl, CURLOPT_POSTFIELDS, body.size ? (const char *)body.data : "");
    sw_status status = call(remote, target, true, error);
    curl_easy_setopt(remote->curl, CURLOPT_HTTPHEADER, NULL);
    return status;
}

bool sw_remote_ask_aside(sw_remote *remote, sw_buffer *target, sw_buffer *reply)
{
    sw_buffer last = remote->reply;
    remote->reply = (sw_buffer){0};
    sw_error ignored;
    bool answered = sw_remote_get(remote, target, &ignored) == SW_OK;
    *reply = remote->reply;
    remote->reply = last;
    return answered;
}
