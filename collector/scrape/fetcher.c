/* Every target has a CPU profile under way nearly all the time, so libcurl is told which sockets are ready, and does
 * not look at them all. */
#include "scrape/fetcher.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/version.h"

#define EVENTS_MAX 128

struct sw_fetcher {
    const sw_scrape_settings *settings;
    CURLM *transfers;
    int poller;
    int interruption;
    int64_t timer_ns; /* when libcurl wants to be called; or INT64_MAX */
};

static int watch_socket(CURL *transfer, curl_socket_t socket, int wanted, void *context, void *socket_context)
{
    (void)transfer;
    (void)socket_context;
    const sw_fetcher *fetcher = context;
    struct epoll_event event = {
        .events = (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0), .data.fd = socket};
    /* A socket that cannot be watched fails its own transfer, by timeout. An error from here would fail them all. */
    if (wanted == CURL_POLL_REMOVE)
        epoll_ctl(fetcher->poller, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(fetcher->poller, EPOLL_CTL_MOD, socket, &event) != 0)
        epoll_ctl(fetcher->poller, EPOLL_CTL_ADD, socket, &event);
    return 0;
}

static int set_timer(CURLM *transfers, long delay_ms, void *context)
{
    (void)transfers;
    sw_fetcher *fetcher = context;
    fetcher->timer_ns = delay_ms < 0 ? INT64_MAX : sw_clock_monotonic() + delay_ms * SW_MILLISECOND;
    return 0;
}

sw_fetcher *sw_fetcher_create(const sw_scrape_settings *settings)
{
    sw_fetcher *fetcher = sw_alloc(1, sizeof *fetcher);
    if (!fetcher)
        return NULL;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *fetcher =
        (sw_fetcher){settings, curl_multi_init(), epoll_create1(EPOLL_CLOEXEC), eventfd(0, EFD_CLOEXEC), INT64_MAX};
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fetcher->interruption};
    if (!fetcher->transfers || epoll_ctl(fetcher->poller, EPOLL_CTL_ADD, fetcher->interruption, &event) != 0) {
        sw_fetcher_destroy(fetcher);
        return NULL;
    }
    curl_multi_setopt(fetcher->transfers, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(fetcher->transfers, CURLMOPT_SOCKETDATA, fetcher);
    curl_multi_setopt(fetcher->transfers, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(fetcher->transfers, CURLMOPT_TIMERDATA, fetcher);
    /* A scrape never waits behind another on one connection. */
    curl_multi_setopt(fetcher->transfers, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    return fetcher;
}

void sw_fetcher_keep_connections(sw_fetcher *fetcher, size_t count)
{
    curl_multi_setopt(fetcher->transfers, CURLMOPT_MAXCONNECTS, (long)count);
}

void sw_fetcher_destroy(sw_fetcher *fetcher)
{
    if (!fetcher)
        return;
    curl_multi_cleanup(fetcher->transfers);
    curl_global_cleanup();
    if (fetcher->poller >= 0)
        close(fetcher->poller);
    if (fetcher->interruption >= 0)
        close(fetcher->interruption);
    sw_free(fetcher);
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    sw_fetch *fetch = context;
    size_t limit = fetch->fetcher->settings->body_bytes_max;
    if (size * count > limit - fetch->body.size) {
        fetch->status = SW_FAIL(&fetch->error, SW_ERR_LIMIT,
                                "the reply is larger than the limit of %zu bytes (--scrape-max-body)", limit);
        return 0;
    }
    sw_buffer_put(&fetch->body, sw_slice_of(bytes, size * count));
    if (!fetch->body.failed)
        return size * count;
    fetch->status = SW_FAIL_MEMORY(&fetch->error);
    return 0;
}

static int64_t seconds_recorded(const sw_fetch *fetch)
{
    return fetch->profile->kind == SW_SCRAPE_TIMED ? fetch->target->timed_seconds : 0;
}

static bool configure(sw_fetch *fetch)
{
    const sw_scrape_target *target = fetch->target;
    CURL *transfer = fetch->transfer;
    long timeout_ms = fetch->fetcher->settings->timeout_ns / SW_MILLISECOND;
    curl_easy_setopt(transfer, CURLOPT_PRIVATE, fetch);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, fetch);
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT_MS, timeout_ms);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, timeout_ms + seconds_recorded(fetch) * 1000);
    /* Otherwise ending a transfer waits for a name lookup that hangs. */
    curl_easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(transfer, CURLOPT_HTTPAUTH, target->token ? CURLAUTH_BEARER : CURLAUTH_BASIC);

    const struct {
        CURLoption option;
        const char *value;
    } texts[] = {
        {CURLOPT_PROXY, ""},
        {CURLOPT_USERAGENT, "stackwell/" SW_VERSION},
        {CURLOPT_XOAUTH2_BEARER, target->token},
        {CURLOPT_USERNAME, target->user},
        {CURLOPT_PASSWORD, target->password},
        {CURLOPT_CAINFO, target->ca_file},
    };
    for (size_t i = 0; i < SW_COUNT(texts); i++) {
        if (texts[i].value && curl_easy_setopt(transfer, texts[i].option, texts[i].value) != CURLE_OK)
            return false;
    }
    if (target->ca_file)
        curl_easy_setopt(transfer, CURLOPT_CAPATH, (const char *)NULL);

    sw_buffer url = {0};
    const char *path = target->paths[fetch->profile - sw_scrape_profiles];
    sw_buffer_printf(&url, "%s%s", target->url, path ? path : fetch->profile->path);
    if (seconds_recorded(fetch))
        sw_buffer_printf(&url, "?seconds=%" PRId64, seconds_recorded(fetch));
    const char *text = sw_buffer_text(&url);
    bool is_set = text && curl_easy_setopt(transfer, CURLOPT_URL, text) == CURLE_OK;
    sw_buffer_free(&url);
    return is_set;
}

bool sw_fetcher_begin(sw_fetcher *fetcher, sw_fetch *fetch)
{
    fetch->fetcher = fetcher;
    fetch->status = SW_OK;
    fetch->transfer = curl_easy_init();
    if (fetch->transfer && configure(fetch) && curl_multi_add_handle(fetcher->transfers, fetch->transfer) == CURLM_OK)
        return true;
    sw_fetch_abandon(fetch);
    fetch->status = SW_FAIL_MEMORY(&fetch->error);
    return false;
}

void sw_fetch_abandon(sw_fetch *fetch)
{
    if (!fetch->transfer)
        return;
    curl_multi_remove_handle(fetch->fetcher->transfers, fetch->transfer);
    curl_easy_cleanup(fetch->transfer);
    fetch->transfer = NULL;
}

void sw_fetcher_advance(sw_fetcher *fetcher, int64_t patience_ns)
{
    int64_t wait_ns = SW_MIN(SW_MIN(patience_ns, SW_MINUTE), fetcher->timer_ns - sw_clock_monotonic());
    struct epoll_event events[EVENTS_MAX];
    int count = epoll_wait(fetcher->poller, events, EVENTS_MAX,
                           (int)((SW_MAX(wait_ns, 0) + SW_MILLISECOND - 1) / SW_MILLISECOND));
    int running = 0;
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == fetcher->interruption)
            eventfd_read(fetcher->interruption, &(eventfd_t){0});
        else
            curl_multi_socket_action(fetcher->transfers, events[i].data.fd, 0, &running);
    }
    if (sw_clock_monotonic() >= fetcher->timer_ns) {
        /* libcurl sets the timer again only if its next deadline has changed, so ask. */
        long delay_ms = -1;
        curl_multi_socket_action(fetcher->transfers, CURL_SOCKET_TIMEOUT, 0, &running);
        curl_multi_timeout(fetcher->transfers, &delay_ms);
        set_timer(fetcher->transfers, delay_ms, fetcher);
    }
}

static bool says(const sw_fetch *fetch, const char *words)
{
    return fetch->body.size && memmem(fetch->body.data, fetch->body.size, words, strlen(words));
}

static const char *explain_refusal(const sw_fetch *fetch, long code)
{
    if (code >= 300 && code < 400)
        return ": redirects are not followed";
    if (code == 401 || code == 403)
        return ": it wants other credentials";
    if (code == 404)
        return ": it does not serve this profile; see the URL and profiles=";
    if (says(fetch, "profiling already in use"))
        return ": something else is recording its CPU profile";
    if (says(fetch, "WriteTimeout"))
        return ": its WriteTimeout is too short; give a shorter duration=";
    return "";
}

static sw_status judge(sw_fetch *fetch, CURLcode result)
{
    long code = 0;
    long cause = 0;
    curl_easy_getinfo(fetch->transfer, CURLINFO_RESPONSE_CODE, &code);
    curl_easy_getinfo(fetch->transfer, CURLINFO_OS_ERRNO, &cause);
    if (code > 200)
        return SW_FAIL(&fetch->error, SW_ERR_IO, "the target answered %ld%s", code, explain_refusal(fetch, code));
    if (fetch->status != SW_OK || result == CURLE_OK)
        return fetch->status;
    if (result == CURLE_OPERATION_TIMEDOUT)
        return SW_FAIL(&fetch->error, SW_ERR_IO, "no whole reply came in time (--scrape-timeout)");
    const char *reason = cause ? strerrordesc_np((int)cause) : NULL;
    return SW_FAIL(&fetch->error, SW_ERR_IO, "%s%s%s", curl_easy_strerror(result), reason ? ": " : "",
                   reason ? reason : "");
}

sw_fetch *sw_fetcher_take_ended(sw_fetcher *fetcher)
{
    int left = 0;
    const CURLMsg *message = curl_multi_info_read(fetcher->transfers, &left);
    if (!message)
        return NULL;
    char *owner = NULL;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
    sw_fetch *fetch = (void *)owner;
    fetch->status = judge(fetch, message->data.result);
    sw_fetch_abandon(fetch);
    return fetch;
}

void sw_fetcher_interrupt(sw_fetcher *fetcher)
{
    eventfd_write(fetcher->interruption, 1);
}
