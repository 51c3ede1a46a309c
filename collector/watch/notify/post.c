/* A channel's HTTP connection. */
#include <curl/curl.h>

#include "base/clock.h"
#include "base/version.h"
#include "watch/notify/channel.h"

#define RETRY_AFTER_SECONDS_MAX 300

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type. */
static size_t discard(char *bytes, size_t size, size_t count, void *context)
{
    (void)bytes;
    (void)context;
    return size * count;
}

static int check_stopping(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get;
    (void)got;
    (void)to_send;
    (void)sent;
    return *((const sw_notify_channel *)context)->stopping;
}

static bool connect_channel(sw_notify_channel *channel)
{
    const sw_notify_route *route = channel->route;
    CURL *curl = curl_easy_init();
    bool is_set = curl && curl_easy_setopt(curl, CURLOPT_URL, route->url) == CURLE_OK &&
                  curl_easy_setopt(curl, CURLOPT_PROXY, route->proxy ? route->proxy : "") == CURLE_OK &&
                  curl_easy_setopt(curl, CURLOPT_NOPROXY, "") == CURLE_OK &&
                  curl_easy_setopt(curl, CURLOPT_USERAGENT, "stackwell/" SW_VERSION) == CURLE_OK &&
                  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, route->token) == CURLE_OK &&
                  (!route->ca_file || (curl_easy_setopt(curl, CURLOPT_CAINFO, route->ca_file) == CURLE_OK &&
                                       curl_easy_setopt(curl, CURLOPT_CAPATH, (const char *)NULL) == CURLE_OK));
    if (!is_set) {
        curl_easy_cleanup(curl);
        return false;
    }
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, route->token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(SW_SEND_TIMEOUT / SW_MILLISECOND));
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_stopping);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, channel);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    channel->connection = curl;
    return true;
}

static sw_status read_outcome(sw_notify_channel *channel, CURLcode result, sw_error *error)
{
    long code = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(channel->connection, CURLINFO_RESPONSE_CODE, &code);
    curl_easy_getinfo(channel->connection, CURLINFO_RETRY_AFTER, &seconds);
    channel->retry_after_ns = SW_MIN(SW_MAX(seconds, 0), RETRY_AFTER_SECONDS_MAX) * SW_SECOND;
    if (code >= 200 && code < 300)
        return SW_OK;
    if (code < 200)
        return SW_FAIL(error, SW_ERR_IO, "%s", curl_easy_strerror(result));
    /* Other refusals, such as 401 and 404, are the same for every event, and end when the receiver is mended. */
    bool is_about_content = code == 400 || code == 413 || code == 422;
    return SW_FAIL(error, is_about_content ? SW_ERR_MALFORMED : SW_ERR_IO, "it answered %ld%s", code,
                   code < 400 ? ": redirects are not followed" : "");
}

static bool add_header(struct curl_slist **list, const char *header)
{
    struct curl_slist *longer = curl_slist_append(*list, header);
    *list = longer ? longer : *list;
    return longer;
}

sw_status sw_channel_post(sw_notify_channel *channel, sw_buffer *body, const char *const *headers, sw_error *error)
{
    struct curl_slist *list = NULL;
    bool fits = !body->failed && (channel->connection || connect_channel(channel)) &&
                add_header(&list, "Content-Type: application/json") && add_header(&list, "Expect:");
    for (; fits && *headers; headers++)
        fits = add_header(&list, *headers);
    sw_status status = fits ? SW_OK : SW_FAIL_MEMORY(error);
    if (fits) {
        curl_easy_setopt(channel->connection, CURLOPT_HTTPHEADER, list);
        curl_easy_setopt(channel->connection, CURLOPT_POSTFIELDSIZE, (long)body->size);
        curl_easy_setopt(channel->connection, CURLOPT_POSTFIELDS, body->data);
        status = read_outcome(channel, curl_easy_perform(channel->connection), error);
    }
    curl_slist_free_all(list);
    return status;
}

void sw_channel_close_http(sw_notify_channel *channel)
{
    curl_easy_cleanup(channel->connection);
}
