#include "upload/http.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/fork_gate.h"
#include "base/system.h"
#include "upload/libcurl.h"

#define CONNECT_TIMEOUT_MS 10000L
#define DEADLINE_CHECK_MS 50

typedef struct {
    sw_carrier interface;
    const sw_options *options; /* only until `request` is made */
    const sw_libcurl *curl;    /* NULL until the server has been checked */
    bool loopback;
    bool secure;

    /* Made on the upload thread, because they open descriptors. */
    CURL *request;
    CURLM *connections;

    char *authorization;
    char failure[CURL_ERROR_SIZE];
    sw_reply *reply;
    size_t reply_size;
} http_carrier;

/* The TLS library frees its state at exit. If it was loaded late, that comes before the profiler is stopped. */
static atomic_bool tls_is_gone;

static void leave_tls(void)
{
    tls_is_gone = true;
    sw_fork_gate_drain();
}

static size_t keep_reply(const char *data, size_t item_size, size_t count, void *context)
{
    http_carrier *http = context;
    size_t room = sizeof http->reply->text - 1 - http->reply_size;
    size_t kept = count < room ? count : room;
    memcpy(http->reply->text + http->reply_size, data, kept);
    http->reply_size += kept;
    return item_size * count;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)context;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static sw_result check_server(http_carrier *http, const sw_libcurl *curl)
{
    const char *server = http->options->texts[SW_OPTION_SERVER];
    CURLU *url = curl->url();
    if (!url)
        return SW_FAILURE_MEMORY();
    char *scheme = NULL;
    char *host = NULL;
    bool valid = !strpbrk(server, "?#") && curl->url_set(url, CURLUPART_URL, server, CURLU_GUESS_SCHEME) == CURLUE_OK &&
                 curl->url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                 curl->url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0);
    http->loopback = valid && is_loopback(host);
    http->secure = valid && strcmp(scheme, "https") == 0;
    curl->free(scheme);
    curl->free(host);
    curl->url_cleanup(url);
    return valid ? SW_RESULT_OK
                 : SW_FAILURE(SW_RESULT_INVALID, "server (STACKWELL_SERVER) must be a URL like http://HOST:PORT or "
                                                 "https://HOST/PREFIX, without a query");
}

static sw_result load_and_check(http_carrier *http)
{
    const sw_libcurl *curl = NULL;
    sw_result result = sw_libcurl_load(&curl);
    if (result == SW_RESULT_OK)
        result = check_server(http, curl);
    if (result != SW_RESULT_OK)
        return result;
    const char *ca_file = http->options->texts[SW_OPTION_CA_FILE];
    if (ca_file && access(ca_file, R_OK) != 0)
        return SW_FAILURE(SW_RESULT_INVALID, "ca_file (STACKWELL_CA_FILE): cannot read %.300s", ca_file);
    http->curl = curl;
    return SW_RESULT_OK;
}

static bool set_url(const http_carrier *http, const char *server)
{
    size_t size = strlen(server);
    while (size && server[size - 1] == '/')
        size--;
    char *url;
    if (asprintf(&url, "%.*s/v1/ingest", (int)size, server) < 0)
        return false;
    bool set = http->curl->easy_setopt(http->request, CURLOPT_URL, url) == CURLE_OK;
    free(url);
    return set;
}

#define SET(option, value) (http->curl->easy_setopt(http->request, (option), (value)) == CURLE_OK)

static bool configure(http_carrier *http)
{
    const sw_options *options = http->options;
    const char *ca_file = options->texts[SW_OPTION_CA_FILE];
    const char *proxy = options->texts[SW_OPTION_PROXY];
    /* libcurl would send even loopback traffic to the proxy in the environment. */
    if (proxy ? strcmp(proxy, "none") == 0 : http->loopback)
        proxy = "";

    return set_url(http, options->texts[SW_OPTION_SERVER]) && (!proxy || SET(CURLOPT_PROXY, proxy)) &&
           (!ca_file || SET(CURLOPT_CAINFO, ca_file)) && SET(CURLOPT_NOSIGNAL, 1L) &&
           SET(CURLOPT_USERAGENT, "libstackwell/" SW_VERSION) && SET(CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) &&
           SET(CURLOPT_TIMEOUT_MS, (long)SW_REQUEST_TIMEOUT_MS) && SET(CURLOPT_ERRORBUFFER, http->failure) &&
           SET(CURLOPT_OPENSOCKETFUNCTION, open_socket) && SET(CURLOPT_WRITEFUNCTION, keep_reply) &&
           SET(CURLOPT_WRITEDATA, http);
}

static void close_handles(http_carrier *http)
{
    sw_fork_gate_enter();
    if (http->curl && !tls_is_gone) {
        http->curl->easy_cleanup(http->request);
        http->curl->multi_cleanup(http->connections);
    }
    sw_fork_gate_leave();
    http->request = NULL;
    http->connections = NULL;
}

static sw_result open_handles(http_carrier *http)
{
    if (!http->curl) {
        sw_result result = load_and_check(http);
        if (result != SW_RESULT_OK)
            return result;
        if (http->secure && atexit(leave_tls) != 0)
            return SW_FAILURE_MEMORY();
    }
    http->request = http->curl->easy_init();
    http->connections = http->curl->multi_init();
    if (http->request && http->connections && configure(http))
        return SW_RESULT_OK;
    close_handles(http);
    return SW_FAILURE_MEMORY();
}

/* NULL when memory runs out. */
static struct curl_slist *list_headers(const http_carrier *http, const char *client_state)
{
    char client[256];
    snprintf(client, sizeof client, "Stackwell-Client: %s", client_state ? client_state : "");
    const char *lines[] = {"Content-Type: application/x-protobuf", "Content-Encoding: zstd", http->authorization,
                           client_state ? client : NULL};
    struct curl_slist *headers = NULL;
    for (size_t at = 0; at < sizeof lines / sizeof *lines; at++) {
        struct curl_slist *longer = lines[at] ? http->curl->slist_append(headers, lines[at]) : headers;
        if (!longer) {
            http->curl->slist_free_all(headers);
            return NULL;
        }
        headers = longer;
    }
    return headers;
}

/* Enters and leaves inside the fork gate, which it opens only while it waits. */
static CURLcode transfer(http_carrier *http, const _Atomic int64_t *deadline_ns)
{
    const sw_libcurl *curl = http->curl;
    while (!tls_is_gone) {
        int running = 0;
        CURLMcode progress = curl->multi_perform(http->connections, &running);
        int queued;
        const CURLMsg *ending = curl->multi_info_read(http->connections, &queued);
        if (ending)
            return ending->data.result;
        if (sw_now() >= *deadline_ns)
            return CURLE_OPERATION_TIMEDOUT;
        if (progress != CURLM_OK || !running)
            break;
        sw_fork_gate_leave();
        progress = curl->multi_poll(http->connections, NULL, 0, DEADLINE_CHECK_MS, NULL);
        sw_fork_gate_enter();
        if (progress != CURLM_OK)
            break;
    }
    return CURLE_SEND_ERROR;
}

static void read_outcome(const http_carrier *http, CURLcode outcome, sw_reply *reply)
{
    const sw_libcurl *curl = http->curl;
    if (outcome != CURLE_OK) {
        long request_size = 0;
        curl->easy_getinfo(http->request, CURLINFO_REQUEST_SIZE, &request_size);
        reply->status = request_size ? SW_STATUS_NO_ANSWER : SW_STATUS_NOT_SENT;
        snprintf(reply->text, sizeof reply->text, "%s", *http->failure ? http->failure : curl->easy_strerror(outcome));
        return;
    }
    long status = 0;
    curl_off_t seconds = 0;
    curl->easy_getinfo(http->request, CURLINFO_RESPONSE_CODE, &status);
    curl->easy_getinfo(http->request, CURLINFO_RETRY_AFTER, &seconds);
    reply->status = (int)status;
    /* Negative for a date in the past. */
    if (seconds > 0)
        reply->retry_after_ms = (uint32_t)sw_earlier(seconds, UINT32_MAX / 1000) * 1000;
}

static void send_request(sw_carrier *carrier, const sw_request *request, const _Atomic int64_t *deadline_ns,
                         sw_reply *reply)
{
    http_carrier *http = (http_carrier *)carrier;
    sw_result result = http->request ? SW_RESULT_OK : open_handles(http);
    struct curl_slist *headers = result == SW_RESULT_OK ? list_headers(http, request->client_state) : NULL;
    if (!headers) {
        reply->status = SW_STATUS_NOT_SENT;
        snprintf(reply->text, sizeof reply->text, "%s", result == SW_RESULT_OK ? "out of memory" : sw_result_detail());
        return;
    }
    http->failure[0] = '\0';
    http->reply = reply;
    http->reply_size = 0;

    CURLcode outcome = CURLE_OUT_OF_MEMORY;
    sw_fork_gate_enter();
    if (SET(CURLOPT_HTTPHEADER, headers) && SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size) &&
        SET(CURLOPT_POSTFIELDS, request->body) &&
        http->curl->multi_add_handle(http->connections, http->request) == CURLM_OK)
        outcome = transfer(http, deadline_ns);
    sw_fork_gate_leave();
    read_outcome(http, outcome, reply);
    /* Outside the gate, because it waits for a name lookup that is under way. */
    if (!tls_is_gone)
        http->curl->multi_remove_handle(http->connections, http->request);
    http->curl->slist_free_all(headers);
}

static void destroy(sw_carrier *carrier)
{
    http_carrier *http = (http_carrier *)carrier;
    close_handles(http);
    free(http->authorization);
    free(http);
}

sw_result sw_http_carrier_create(const sw_options *options, bool lazily, sw_carrier **carrier)
{
    http_carrier *http = calloc(1, sizeof *http);
    if (!http)
        return SW_FAILURE_MEMORY();
    http->interface = (sw_carrier){send_request, destroy};
    http->options = options;
    sw_result result = lazily ? SW_RESULT_OK : load_and_check(http);
    const char *token = options->texts[SW_OPTION_TOKEN];
    if (result == SW_RESULT_OK && token && asprintf(&http->authorization, "Authorization: Bearer %s", token) < 0)
        result = SW_FAILURE_MEMORY();
    if (result == SW_RESULT_OK)
        *carrier = &http->interface;
    else
        free(http);
    return result;
}
