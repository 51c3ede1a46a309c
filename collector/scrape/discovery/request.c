#include "scrape/discovery/request.h"

#include <ctype.h>
#include <curl/curl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/version.h"

#define CONNECT_TIMEOUT_MS 10000L
#define KEEPALIVE_SECONDS 10L
#define POLL_MS 1000

bool sw_requester_open(sw_requester *requester)
{
    requester->transfers = curl_multi_init();
    return requester->transfers != NULL;
}

void sw_requester_close(sw_requester *requester)
{
    if (requester->transfers)
        curl_multi_cleanup(requester->transfers);
}

void sw_requester_interrupt(sw_requester *requester)
{
    requester->stopping = true;
    curl_multi_wakeup(requester->transfers);
}

void sw_requester_sleep(sw_requester *requester, int64_t duration_ns)
{
    int64_t end_ns = sw_clock_monotonic() + duration_ns;
    for (int64_t left_ns = duration_ns; left_ns > 0 && !requester->stopping; left_ns = end_ns - sw_clock_monotonic())
        curl_multi_poll(requester->transfers, NULL, 0, (int)(left_ns / SW_MILLISECOND + 1), NULL);
}

static sw_status fail_too_large(sw_error *error)
{
    return SW_FAIL(error, SW_ERR_LIMIT, "it is larger than the limit of %zu MiB", SW_DISCOVERY_BYTES_MAX >> 20);
}

sw_status sw_discovery_read_file(const char *path, sw_buffer *out, sw_error *error)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return SW_FAIL(error, SW_ERR_IO, "it cannot be read: %m");
    if (!S_ISREG(facts.st_mode))
        return SW_FAIL(error, SW_ERR_IO, "it is not a regular file");
    if ((size_t)facts.st_size > SW_DISCOVERY_BYTES_MAX)
        return fail_too_large(error);
    return sw_files_read_all(&sw_real_files, path, out, error);
}

typedef struct {
    sw_discovery_request *request;
    CURL *transfer;
    sw_status status;
    sw_error *error;
} exchange;

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    exchange *self = context;
    sw_discovery_request *request = self->request;
    curl_easy_getinfo(self->transfer, CURLINFO_RESPONSE_CODE, &request->code);
    if (request->code != 200)
        return 0;
    sw_buffer_put(&request->body, sw_slice_of(bytes, size * count));
    if (request->body.failed)
        self->status = SW_FAIL_MEMORY(self->error);
    else if (request->body.size > SW_DISCOVERY_BYTES_MAX)
        self->status = fail_too_large(self->error);
    else if (request->consume && memchr(bytes, '\n', size * count))
        self->status = request->consume(request->context, &request->body, self->error);
    return self->status == SW_OK ? size * count : 0;
}

static sw_status set_token(CURL *transfer, const char *path, sw_error *error)
{
    sw_buffer token = {0};
    sw_status status = sw_discovery_read_file(path, &token, error);
    while (token.size && isspace(token.data[token.size - 1]))
        token.size--;
    size_t plain = 0;
    while (plain < token.size && isgraph(token.data[plain]))
        plain++;
    if (status == SW_OK && (plain == 0 || plain < token.size))
        status = SW_FAIL(error, SW_ERR_MALFORMED, "it does not hold one token");
    if (status == SW_OK &&
        (!sw_buffer_text(&token) || curl_easy_setopt(transfer, CURLOPT_XOAUTH2_BEARER, token.data) != CURLE_OK))
        status = SW_FAIL_MEMORY(error);
    curl_easy_setopt(transfer, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    sw_buffer_free(&token);
    return status;
}

static sw_status configure(const sw_requester *requester, exchange *self)
{
    CURL *transfer = self->transfer;
    const struct {
        CURLoption option;
        long value;
    } numbers[] = {
        {CURLOPT_NOSIGNAL, 1},
        {CURLOPT_QUICK_EXIT, 1},
        {CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1},
        {CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS},
        {CURLOPT_TIMEOUT_MS, self->request->timeout_ns / SW_MILLISECOND},
        /* A watch is silent while nothing changes, and so is a server that has vanished. */
        {CURLOPT_TCP_KEEPALIVE, 1},
        {CURLOPT_TCP_KEEPIDLE, KEEPALIVE_SECONDS},
        {CURLOPT_TCP_KEEPINTVL, KEEPALIVE_SECONDS},
    };
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        curl_easy_setopt(transfer, numbers[i].option, numbers[i].value);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, self);
    if (requester->ca_file)
        curl_easy_setopt(transfer, CURLOPT_CAPATH, (const char *)NULL);
    if (curl_easy_setopt(transfer, CURLOPT_URL, self->request->url) || curl_easy_setopt(transfer, CURLOPT_PROXY, "") ||
        curl_easy_setopt(transfer, CURLOPT_USERAGENT, "stackwell/" SW_VERSION) ||
        curl_easy_setopt(transfer, CURLOPT_ACCEPT_ENCODING, "gzip") ||
        (requester->ca_file && curl_easy_setopt(transfer, CURLOPT_CAINFO, requester->ca_file)))
        return SW_FAIL_MEMORY(self->error);
    if (requester->token_file)
        SW_TRY_AT(set_token(transfer, requester->token_file, self->error), self->error, "%s", requester->token_file);
    return SW_OK;
}

static sw_status perform(sw_requester *requester, exchange *self)
{
    if (curl_multi_add_handle(requester->transfers, self->transfer) != CURLM_OK)
        return SW_FAIL_MEMORY(self->error);
    int running = 0;
    while (!requester->stopping && curl_multi_perform(requester->transfers, &running) == CURLM_OK && running)
        curl_multi_poll(requester->transfers, NULL, 0, POLL_MS, NULL);
    const CURLMsg *message = curl_multi_info_read(requester->transfers, &running);
    CURLcode result = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_easy_getinfo(self->transfer, CURLINFO_RESPONSE_CODE, &self->request->code);
    curl_multi_remove_handle(requester->transfers, self->transfer);
    if (self->request->code > 200)
        return SW_FAIL(self->error, SW_ERR_IO, "the server answered %ld", self->request->code);
    SW_TRY(self->status);
    return result == CURLE_OK ? SW_OK : SW_FAIL(self->error, SW_ERR_IO, "%s", curl_easy_strerror(result));
}

sw_status sw_requester_get(sw_requester *requester, sw_discovery_request *request, sw_error *error)
{
    exchange self = {.request = request, .transfer = curl_easy_init(), .error = error};
    sw_status status = self.transfer && request->url ? configure(requester, &self) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = perform(requester, &self);
    curl_easy_cleanup(self.transfer);
    return status;
}
