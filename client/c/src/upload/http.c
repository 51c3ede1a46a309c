#include "upload/http.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/fork_gate.h"
#include "base/system.h"

#define CONNECT_TIMEOUT_MS 10000L
#define REQUEST_TIMEOUT_MS 30000L
#define DEADLINE_CHECK_MS 50
#define RETRY_AFTER_SECONDS_MAX 300

typedef struct {
    sw_carrier interface;
    CURL *request;
    CURLM *connections; /* made on the upload thread, because it opens descriptors */
    struct curl_slist *headers;
    char failure[CURL_ERROR_SIZE];
    char reply_start[400];
    size_t reply_size;
} http_transport;

/* Keeps the start of the reply for a message, as printable ASCII. */
static size_t keep_reply(const char *data, size_t item_size, size_t count, void *context)
{
    http_transport *http = context;
    for (size_t at = 0; at < count && http->reply_size < sizeof http->reply_start; at++)
        http->reply_start[http->reply_size++] = (char)(data[at] >= ' ' && data[at] <= '~' ? data[at] : ' ');
    return item_size * count;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)context;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static CURLcode transfer(http_transport *http, const _Atomic int64_t *deadline_ns)
{
    for (;;) {
        int running = 0;
        sw_fork_gate_enter();
        CURLMcode progress = curl_multi_perform(http->connections, &running);
        sw_fork_gate_leave();
        int queued;
        const CURLMsg *ending = curl_multi_info_read(http->connections, &queued);
        if (ending)
            return ending->data.result;
        if (sw_now() >= *deadline_ns)
            return CURLE_OPERATION_TIMEDOUT;
        if (progress != CURLM_OK || !running ||
            curl_multi_poll(http->connections, NULL, 0, DEADLINE_CHECK_MS, NULL) != CURLM_OK)
            return CURLE_SEND_ERROR;
    }
}

static void read_reply(http_transport *http, sw_answer *reply)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(http->request, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(http->request, CURLINFO_RETRY_AFTER, &seconds);
    /* Negative for a date in the past. */
    if (seconds > 0)
        reply->retry_after_ns = sw_earlier(seconds, RETRY_AFTER_SECONDS_MAX) * SW_SECOND;
    snprintf(reply->detail, sizeof reply->detail, "the collector answered %ld %.*s", reply->status,
             (int)http->reply_size, http->reply_start);
}

static void send_body(sw_carrier *transport, const void *body, size_t size, const _Atomic int64_t *deadline_ns,
                      sw_answer *reply)
{
    http_transport *http = (http_transport *)transport;
    *reply = (sw_answer){0};
    http->failure[0] = '\0';
    http->reply_size = 0;
    curl_easy_setopt(http->request, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl_easy_setopt(http->request, CURLOPT_POSTFIELDS, body);
    if (!http->connections)
        http->connections = curl_multi_init();

    CURLcode outcome = CURLE_OUT_OF_MEMORY;
    if (http->connections && curl_multi_add_handle(http->connections, http->request) == CURLM_OK) {
        outcome = transfer(http, deadline_ns);
        curl_multi_remove_handle(http->connections, http->request);
    }
    if (outcome == CURLE_OK)
        read_reply(http, reply);
    else
        snprintf(reply->detail, sizeof reply->detail, "no answer from the collector: %s",
                 *http->failure ? http->failure : curl_easy_strerror(outcome));
}

static void destroy(sw_carrier *transport)
{
    http_transport *http = (http_transport *)transport;
    sw_fork_gate_enter();
    curl_easy_cleanup(http->request);
    curl_multi_cleanup(http->connections);
    sw_fork_gate_leave();
    curl_slist_free_all(http->headers);
    free(http);
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static sw_result check_server(const char *server, bool *loopback)
{
    CURLU *url = curl_url();
    if (!url)
        return SW_FAILURE_MEMORY();
    char *scheme = NULL;
    char *host = NULL;
    bool valid = !strpbrk(server, "?#") && curl_url_set(url, CURLUPART_URL, server, CURLU_GUESS_SCHEME) == CURLUE_OK &&
                 curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                 curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0);
    *loopback = valid && is_loopback(host);
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(url);
    return valid ? SW_RESULT_OK
                 : SW_FAILURE(SW_RESULT_INVALID, "server (STACKWELL_SERVER) must be a URL like http://HOST:PORT or "
                                                 "https://HOST/PREFIX, without a query");
}

static bool set_url(CURL *request, const char *server)
{
    size_t size = strlen(server);
    while (size && server[size - 1] == '/')
        size--;
    char *url;
    if (asprintf(&url, "%.*s/v1/ingest", (int)size, server) < 0)
        return false;
    bool set = curl_easy_setopt(request, CURLOPT_URL, url) == CURLE_OK;
    free(url);
    return set;
}

static bool add_header(http_transport *http, const char *start, const char *rest)
{
    char *line;
    if (asprintf(&line, "%s%s", start, rest) < 0)
        return false;
    struct curl_slist *longer = curl_slist_append(http->headers, line);
    free(line);
    if (longer)
        http->headers = longer;
    return longer != NULL;
}

static bool configure(http_transport *http, const sw_options *options, bool loopback)
{
    const char *token = options->texts[SW_OPTION_TOKEN];
    const char *ca_file = options->texts[SW_OPTION_CA_FILE];
    const char *proxy = options->texts[SW_OPTION_PROXY];
    /* libcurl would send even loopback traffic to the proxy in the environment. */
    if (proxy ? strcmp(proxy, "none") == 0 : loopback)
        proxy = "";

    CURL *request = http->request;
    return add_header(http, "Content-Type: ", "application/x-protobuf") &&
           add_header(http, "Content-Encoding: ", "zstd") &&
           add_header(http, "User-Agent: libstackwell/", SW_VERSION) &&
           (!token || add_header(http, "Authorization: Bearer ", token)) &&
           set_url(request, options->texts[SW_OPTION_SERVER]) &&
           (!proxy || curl_easy_setopt(request, CURLOPT_PROXY, proxy) == CURLE_OK) &&
           (!ca_file || curl_easy_setopt(request, CURLOPT_CAINFO, ca_file) == CURLE_OK) &&
           curl_easy_setopt(request, CURLOPT_HTTPHEADER, http->headers) == CURLE_OK &&
           curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L) == CURLE_OK &&
           curl_easy_setopt(request, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) == CURLE_OK &&
           curl_easy_setopt(request, CURLOPT_TIMEOUT_MS, REQUEST_TIMEOUT_MS) == CURLE_OK &&
           curl_easy_setopt(request, CURLOPT_ERRORBUFFER, http->failure) == CURLE_OK &&
           curl_easy_setopt(request, CURLOPT_OPENSOCKETFUNCTION, open_socket) == CURLE_OK &&
           curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, keep_reply) == CURLE_OK &&
           curl_easy_setopt(request, CURLOPT_WRITEDATA, http) == CURLE_OK;
}

static CURLcode global_outcome;

/* Never undone: the host may use libcurl too. */
static void initialise_libcurl(void)
{
    global_outcome = curl_global_init(CURL_GLOBAL_DEFAULT);
}

sw_result sw_http_transport_create(const sw_options *options, sw_carrier **transport)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise_libcurl);
    if (global_outcome != CURLE_OK)
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "libcurl does not start: %s", curl_easy_strerror(global_outcome));

    bool loopback = false;
    sw_result result = check_server(options->texts[SW_OPTION_SERVER], &loopback);
    if (result != SW_RESULT_OK)
        return result;
    const char *ca_file = options->texts[SW_OPTION_CA_FILE];
    if (ca_file && access(ca_file, R_OK) != 0)
        return SW_FAILURE(SW_RESULT_INVALID, "ca_file (STACKWELL_CA_FILE): cannot read %.300s", ca_file);

    http_transport *http = calloc(1, sizeof *http);
    if (!http)
        return SW_FAILURE_MEMORY();
    http->interface = (sw_carrier){send_body, destroy};
    http->request = curl_easy_init();
    if (!http->request || !configure(http, options, loopback)) {
        destroy(&http->interface);
        return SW_FAILURE_MEMORY();
    }
    *transport = &http->interface;
    return SW_RESULT_OK;
}
