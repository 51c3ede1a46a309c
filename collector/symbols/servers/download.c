#include "symbols/servers/download.h"

#include "base/clock.h"
#include "base/version.h"

#define REDIRECTS_MAX 4
#define CONNECT_SECONDS_MAX 10L
/* debuginfod is silent while it unpacks an archive. */
#define SILENT_SECONDS_MAX 90L

typedef struct {
    const sw_download *download;
    sw_buffer *body;
    int64_t deadline_ns;
    bool is_too_large;
} transfer;

bool sw_url_put_segment(sw_buffer *path, sw_slice text)
{
    if (text.size == 0 || sw_slice_is(text, ".") || sw_slice_is(text, ".."))
        return false;
    char *escaped = curl_easy_escape(NULL, (const char *)text.data, (int)text.size);
    path->failed |= !escaped;
    sw_buffer_printf(path, "/%s", escaped ? escaped : "");
    curl_free(escaped);
    return true;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    transfer *self = context;
    self->is_too_large = size * count > self->download->bytes_max - self->body->size;
    if (!self->is_too_large)
        sw_buffer_put(self->body, sw_slice_of(bytes, size * count));
    return self->is_too_large || self->body->failed ? 0 : size * count;
}

static int should_stop(void *context, curl_off_t expected, curl_off_t received, curl_off_t to_send, curl_off_t sent)
{
    (void)expected, (void)received, (void)to_send, (void)sent;
    const transfer *self = context;
    return *self->download->stopping;
}

static CURLcode perform(transfer *self, const char *url)
{
    const sw_download *download = self->download;
    CURL *curl = download->curl;
    sw_buffer_clear(self->body);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, self);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, self);
    const struct {
        CURLoption option;
        long value;
    } numbers[] = {
        {CURLOPT_NOPROGRESS, 0},
        {CURLOPT_NOSIGNAL, 1},
        {CURLOPT_QUICK_EXIT, 1}, /* otherwise stopping waits for a name lookup that hangs */
        {CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS_MAX},
        {CURLOPT_LOW_SPEED_LIMIT, 1},
        {CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS_MAX},
        {CURLOPT_TIMEOUT_MS, SW_MAX((self->deadline_ns - sw_clock_monotonic()) / SW_MILLISECOND, 1)},
        {CURLOPT_MAXFILESIZE, (long)download->bytes_max},
    };
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        curl_easy_setopt(curl, numbers[i].option, numbers[i].value);
    CURLcode result = curl_easy_setopt(curl, CURLOPT_URL, url);
    result = result ? result : curl_easy_setopt(curl, CURLOPT_PROXY, (const char *)download->server->proxy.data);
    result = result ? result : curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    result = result ? result : curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    result = result ? result : curl_easy_setopt(curl, CURLOPT_USERAGENT, "stackwell/" SW_VERSION);
    return result ? result : curl_easy_perform(curl);
}

static sw_status judge(const transfer *self, CURLcode result, long code, sw_error *error)
{
    /* A bucket that may not be listed answers 403 for what it lacks. */
    if (code == 404 || code == 403 || code == 410)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "it answered %ld", code);
    if (code && code != 200)
        return SW_FAIL(error, code == 401 || code == 429 || code == 503 ? SW_ERR_BUSY : SW_ERR_IO, "it answered %ld",
                       code);
    if (self->is_too_large || result == CURLE_FILESIZE_EXCEEDED)
        return SW_FAIL(error, SW_ERR_LIMIT, "the file is larger than the limit of %zu bytes",
                       self->download->bytes_max);
    if (self->body->failed)
        return SW_FAIL_MEMORY(error);
    return result == CURLE_OK ? SW_OK
                              : SW_FAIL(error, code ? SW_ERR_IO : SW_ERR_BUSY, "%s", curl_easy_strerror(result));
}

static sw_status follow(transfer *self, sw_buffer *url, sw_error *error)
{
    const sw_download *download = self->download;
    for (int redirects = 0; sw_buffer_text(url); redirects++) {
        CURLcode result = perform(self, sw_buffer_text(url));
        long code = 0;
        char *next = NULL;
        curl_easy_getinfo(download->curl, CURLINFO_RESPONSE_CODE, &code);
        curl_easy_getinfo(download->curl, CURLINFO_REDIRECT_URL, &next);
        if (!next)
            return judge(self, result, code, error);
        if (redirects == REDIRECTS_MAX)
            return SW_FAIL(error, SW_ERR_UNSUPPORTED, "it redirects more than %d times", REDIRECTS_MAX);
        if (!sw_symbol_servers_allow(download->servers, download->server, download->tenant, next))
            return SW_FAIL(error, SW_ERR_UNSUPPORTED, "it redirects to a URL that is not listed; see redirect=URL");
        sw_buffer_clear(url);
        sw_buffer_put(url, sw_text(next));
    }
    return SW_FAIL_MEMORY(error);
}

sw_status sw_download_run(const sw_download *download, const char *path, sw_buffer *body, sw_error *error)
{
    transfer self = {.download = download, .body = body, .deadline_ns = sw_clock_monotonic() + download->timeout_ns};
    sw_buffer url = {0};
    sw_buffer_printf(&url, "%s%s", (const char *)download->server->url.data, path);
    sw_status status = follow(&self, &url, error);
    sw_buffer_free(&url);
    return status;
}
