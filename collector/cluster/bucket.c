/* libcurl signs the path and the query as they are typed, so every URL is built here, in SigV4's canonical form:
 * parameters in order of name, and all but the unreserved characters in upper-case percent escapes. */
#include "cluster/bucket.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "cluster/bucket_replies.h"
#include "cluster/credentials.h"

#define PAGE_OBJECTS_MAX 1000
#define EMPTY_PAGES_MAX 10000 /* in a row */
#define TRIES_MAX 3           /* that get no reply */
/* How long a call goes on pausing for a bucket that answers "later". It is within a client's patience. */
#define BACKOFF_MAX (8 * SW_SECOND)
#define FIRST_PAUSE (50 * SW_MILLISECOND)
#define PAUSE_MAX SW_SECOND
#define CONNECT_SECONDS_MAX 3L
#define SILENT_SECONDS_MAX 10L
/* After every try of a call has failed, others fail at once for this long, and so hold up no thread. */
#define DOWN_FOR (500 * SW_MILLISECOND)
#define IDLE_HANDLES_MAX 32

struct sw_bucket {
    sw_bucket_options options;
    sw_bucket_address address;
    sw_buffer signing; /* a C string */
    sw_credential_provider *credentials;
    sw_log_limit failure_log;

    pthread_mutex_t lock;
    CURL *idle[IDLE_HANDLES_MAX]; /* each with its connection */
    size_t idle_count;
    sw_bucket_stats stats;
    int64_t down_until_ns; /* 0 again once a call has had its answer */
    sw_error down_cause;
};

typedef struct {
    sw_bucket_operation operation;
    const char *key;   /* or the prefix that is listed */
    const char *query; /* of a listing or a setting */
    const char *range;
    bool only_if_new;
    bool is_quiet;
    /* What is sent: `size` bytes of `content`, or if that is NULL of `file`. */
    const uint8_t *content;
    int file;
    uint64_t size;
    uint64_t sent;
    sw_buffer *reply;
    long http_status; /* of the last try; 0 if it got no whole reply */
} exchange;

static size_t send_part(char *out, size_t item_size, size_t count, void *context)
{
    exchange *call = context;
    size_t size = SW_MIN(item_size * count, call->size - call->sent);
    if (size && call->content)
        memcpy(out, call->content + call->sent, size);
    else if (size && pread(call->file, out, size, (off_t)call->sent) != (ssize_t)size)
        return CURL_READFUNC_ABORT;
    call->sent += size;
    return size;
}

static int rewind_to(void *context, curl_off_t offset, int origin)
{
    ((exchange *)context)->sent = (uint64_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static size_t keep_part(char *data, size_t item_size, size_t count, void *context)
{
    sw_buffer *reply = context;
    sw_buffer_put(reply, sw_slice_of(data, item_size * count));
    return reply->failed ? 0 : item_size * count;
}

static bool hash_content(exchange *call, char hex[2 * SHA256_DIGEST_SIZE])
{
    struct sha256_ctx context;
    uint8_t block[16384];
    sha256_init(&context);
    for (call->sent = 0; call->sent < call->size;) {
        size_t size = send_part((char *)block, 1, sizeof block, call);
        if (size == CURL_READFUNC_ABORT)
            return false;
        sha256_update(&context, size, block);
    }
    sha256_digest(&context, SHA256_DIGEST_SIZE, block);
    base16_encode_update(hex, SHA256_DIGEST_SIZE, block);
    return true;
}

static CURL *take_handle(sw_bucket *bucket)
{
    pthread_mutex_lock(&bucket->lock);
    CURL *curl = bucket->idle_count ? bucket->idle[--bucket->idle_count] : NULL;
    pthread_mutex_unlock(&bucket->lock);
    return curl ? curl : curl_easy_init();
}

static void return_handle(sw_bucket *bucket, CURL *curl, const exchange *call, bool failed)
{
    curl_easy_reset(curl);
    pthread_mutex_lock(&bucket->lock);
    bucket->stats.requests[call->operation]++;
    bucket->stats.failures += failed;
    bucket->stats.sent_bytes += call->sent;
    bucket->stats.received_bytes += call->reply->size;
    bool kept = bucket->idle_count < IDLE_HANDLES_MAX;
    if (kept)
        bucket->idle[bucket->idle_count++] = curl;
    pthread_mutex_unlock(&bucket->lock);
    if (!kept)
        curl_easy_cleanup(curl);
}

static void set_options(const sw_bucket *bucket, CURL *curl, exchange *call)
{
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, bucket->signing.data);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_part);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call->reply);
    curl_easy_setopt(curl, CURLOPT_RANGE, call->range);
    if (bucket->address.is_loopback)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (call->operation == SW_BUCKET_DELETE)
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "DELETE");
    if (call->operation != SW_BUCKET_PUT)
        return;
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)call->size);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, send_part);
    curl_easy_setopt(curl, CURLOPT_READDATA, call);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_to);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, call);
}

static bool is_among(const char *code, const char *const *codes)
{
    while (*codes && strcmp(code, *codes) != 0)
        codes++;
    return *codes != NULL;
}

static void describe_refusal(CURL *curl, long http_status, const sw_bucket_refusal *refusal, sw_error *error)
{
    struct curl_header *header = NULL;
    const char *region = curl_easy_header(curl, "x-amz-bucket-region", 0, CURLH_HEADER, -1, &header) == CURLHE_OK
                             ? header->value
                             : refusal->region;
    if (http_status / 100 == 3 || *refusal->region)
        sw_error_set(error,
                     "HTTP %ld %s: it is said to be at the endpoint \"%s\" in the region \"%.64s\", and no redirect is "
                     "followed; check --bucket, --s3-region and --s3-addressing",
                     http_status, refusal->code, refusal->endpoint, region);
    else
        sw_error_set(error, "HTTP %ld %s", http_status, refusal->code);
}

/* SW_ERR_BUSY if it is worth trying again. */
static sw_status judge(sw_bucket *bucket, CURL *curl, exchange *call, CURLcode code, sw_error *error)
{
    static const char *const missing[] = {"NoSuchKey", "NoSuchLifecycleConfiguration", NULL};
    static const char *const stale[] = {"ExpiredToken",
                                        "TokenRefreshRequired",
                                        "InvalidToken",
                                        "InvalidTokenId",
                                        "InvalidAccessKeyId",
                                        "SignatureDoesNotMatch",
                                        NULL};
    call->http_status = 0;
    if (call->reply->failed)
        return SW_FAIL_MEMORY(error);
    if (code != CURLE_OK)
        return SW_FAIL(error, SW_ERR_BUSY, "%s", curl_easy_strerror(code));
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &call->http_status);
    long status = call->http_status;
    /* S3 may fail after it has sent a 200. None of our objects is XML, though a range of one might be. */
    sw_bucket_refusal refusal;
    if (status == 206 ||
        (!sw_bucket_read_refusal(sw_buffer_slice(call->reply), "Error", &refusal) && status / 100 == 2))
        return SW_OK;
    describe_refusal(curl, status, &refusal, error);
    if (status == 404 && is_among(refusal.code, missing))
        return SW_ERR_NOT_FOUND;
    if (status == 412 || strcmp(refusal.code, "PreconditionFailed") == 0)
        return SW_ERR_CONFLICT;
    if (status == 416)
        return SW_ERR_CORRUPT;
    if (is_among(refusal.code, stale))
        return sw_credential_provider_refused(bucket->credentials) ? SW_ERR_BUSY : SW_ERR_IO;
    /* A 409 is two conditional writes at once, of which neither need have won. A 307 passes when DNS has caught up. */
    bool may_pass = status / 100 == 2 || status == 307 || status == 408 || status == 409 || status == 429 ||
                    (status >= 500 && status != 501) || strcmp(refusal.code, "RequestTimeout") == 0;
    return may_pass ? SW_ERR_BUSY : SW_ERR_IO;
}

static sw_status try_once(sw_bucket *bucket, exchange *call, const char *url, struct curl_slist *headers,
                          sw_error *error)
{
    CURL *curl = take_handle(bucket);
    if (!curl)
        return SW_FAIL_MEMORY(error);
    call->sent = 0;
    sw_buffer_clear(call->reply);
    sw_credentials credentials;
    sw_credential_provider_get(bucket->credentials, &credentials);
    char token_line[sizeof credentials.session_token + 32];
    (void)snprintf(token_line, sizeof token_line, "x-amz-security-token: %s", credentials.session_token);
    struct curl_slist with_token = {.data = token_line, .next = headers};
    set_options(bucket, curl, call);
    curl_easy_setopt(curl, CURLOPT_USERNAME, credentials.access_key);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, credentials.secret_key);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, credentials.session_token[0] ? &with_token : headers);
    sw_status status = judge(bucket, curl, call, curl_easy_perform(curl), error);
    return_handle(bucket, curl, call, status == SW_ERR_BUSY || status == SW_ERR_IO);
    return status;
}

/* Pauses double, and are partly random so that those who were refused together do not return together. A bucket that
 * has outlasted one call's patience gets only a few tries from the next, until it answers again. */
static sw_status keep_trying(sw_bucket *bucket, exchange *call, const char *url, struct curl_slist *headers,
                             sw_error *error)
{
    pthread_mutex_lock(&bucket->lock);
    bool was_down = bucket->down_until_ns != 0;
    bool is_down = sw_clock_monotonic() < bucket->down_until_ns;
    if (is_down)
        *error = bucket->down_cause;
    pthread_mutex_unlock(&bucket->lock);
    if (is_down)
        return SW_ERR_IO;
    int64_t deadline_ns = sw_clock_monotonic() + (was_down ? 0 : BACKOFF_MAX);
    int64_t pause_ns = FIRST_PAUSE;
    sw_status status;
    for (int tries = 1, unanswered = 0; (status = try_once(bucket, call, url, headers, error)) == SW_ERR_BUSY;
         tries++) {
        unanswered += call->http_status == 0;
        if (unanswered == TRIES_MAX || (tries >= TRIES_MAX && sw_clock_monotonic() >= deadline_ns))
            break;
        int64_t jitter_ns = (int64_t)(sw_identity_random().low % (uint64_t)(pause_ns / 2));
        nanosleep(&(struct timespec){.tv_nsec = pause_ns / 2 + jitter_ns}, NULL);
        pause_ns = SW_MIN(2 * pause_ns, PAUSE_MAX);
    }
    pthread_mutex_lock(&bucket->lock);
    bucket->down_until_ns = status == SW_ERR_BUSY ? sw_clock_monotonic() + DOWN_FOR : 0;
    if (status == SW_ERR_BUSY)
        bucket->down_cause = *error;
    pthread_mutex_unlock(&bucket->lock);
    return status == SW_ERR_BUSY ? SW_ERR_IO : status;
}

static sw_status report(sw_bucket *bucket, const exchange *call, sw_status status, sw_error *error)
{
    static const char *const verbs[SW_BUCKET_OPERATIONS] = {"read", "write", "list", "remove"};
    if (status != SW_OK && status != SW_ERR_MEMORY)
        sw_error_locate(error, "cannot %s %s in the bucket", verbs[call->operation], call->key);
    if (status == SW_ERR_IO && !call->is_quiet)
        sw_log_limited(&bucket->failure_log, SW_LOG_WARN, "%s", error->detail);
    return status;
}

static sw_status perform(sw_bucket *bucket, exchange call, sw_error *error)
{
    char hash_line[] = "x-amz-content-sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
    if (!hash_content(&call, strchr(hash_line, ' ') + 1))
        return SW_FAIL(error, SW_ERR_IO, "cannot read the file that is to become %s", call.key);
    const sw_bucket_address *address = &bucket->address;
    sw_buffer url = {0};
    sw_buffer ignored_reply = {0};
    call.reply = call.reply ? call.reply : &ignored_reply;
    if (call.query)
        sw_buffer_printf(&url, "%s%s?%s", address->root.data, address->is_virtual ? "/" : "", call.query);
    else
        sw_buffer_printf(&url, "%s/%s%s", address->root.data, address->prefix.data, call.key);

    struct curl_slist always = {.data = hash_line};
    struct curl_slist if_new = {.data = "If-None-Match: *", .next = &always};
    sw_status status = sw_buffer_text(&url) ? keep_trying(bucket, &call, (const char *)url.data,
                                                          call.only_if_new ? &if_new : &always, error)
                                            : SW_FAIL_MEMORY(error);
    sw_buffer_free(&url);
    sw_buffer_free(&ignored_reply);
    return report(bucket, &call, status, error);
}

sw_status sw_bucket_get_setting(sw_bucket *bucket, const char *name, sw_buffer *out, sw_error *error)
{
    char query[32];
    (void)snprintf(query, sizeof query, "%s=", name);
    exchange call = {.operation = SW_BUCKET_GET, .key = name, .query = query, .is_quiet = true, .reply = out};
    return perform(bucket, call, error);
}

const char *sw_bucket_prefix(const sw_bucket *bucket)
{
    return (const char *)bucket->address.prefix.data;
}

sw_status sw_bucket_get(sw_bucket *bucket, const char *key, sw_buffer *out, sw_error *error)
{
    return perform(bucket, (exchange){.operation = SW_BUCKET_GET, .key = key, .reply = out}, error);
}

sw_status sw_bucket_get_range(sw_bucket *bucket, const char *key, uint64_t offset, uint64_t size, sw_buffer *out,
                              sw_error *error)
{
    char range[48];
    snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, offset, offset + size - 1);
    return perform(bucket, (exchange){.operation = SW_BUCKET_GET, .key = key, .range = range, .reply = out}, error);
}

sw_status sw_bucket_put(sw_bucket *bucket, const char *key, sw_slice content, sw_error *error)
{
    return perform(bucket,
                   (exchange){.operation = SW_BUCKET_PUT, .key = key, .content = content.data, .size = content.size},
                   error);
}

sw_status sw_bucket_put_new(sw_bucket *bucket, const char *key, sw_slice content, sw_error *error)
{
    exchange call = {
        .operation = SW_BUCKET_PUT, .key = key, .only_if_new = true, .content = content.data, .size = content.size};
    return perform(bucket, call, error);
}

sw_status sw_bucket_settle(sw_bucket *bucket, const char *key, sw_slice content, sw_buffer *stored, sw_error *error)
{
    sw_status status = sw_bucket_put_new(bucket, key, content, error);
    if (status == SW_ERR_CONFLICT)
        return sw_bucket_get(bucket, key, stored, error);
    SW_TRY(status);
    sw_buffer_clear(stored);
    sw_buffer_put(stored, content);
    return stored->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

sw_status sw_bucket_put_file(sw_bucket *bucket, const char *key, int file, uint64_t size, sw_error *error)
{
    return perform(bucket, (exchange){.operation = SW_BUCKET_PUT, .key = key, .file = file, .size = size}, error);
}

sw_status sw_bucket_remove(sw_bucket *bucket, const char *key, sw_error *error)
{
    sw_status status = perform(bucket, (exchange){.operation = SW_BUCKET_DELETE, .key = key}, error);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

static void put_key_parameter(const sw_bucket *bucket, const char *name, const char *key, sw_buffer *query)
{
    sw_buffer_printf(query, "&%s=", name);
    sw_url_put_escaped(query, sw_buffer_slice(&bucket->address.prefix));
    sw_url_put_escaped(query, sw_text(key));
}

typedef struct {
    const char *prefix;
    sw_buffer token;    /* empty before the first page and after the last */
    size_t empty_pages; /* in a row, up to here */
} pager;

static sw_status list_page(sw_bucket *bucket, pager *pages, size_t wanted, sw_bucket_listing *listing, sw_error *error)
{
    sw_buffer query = {0};
    sw_buffer reply = {0};
    sw_buffer used = pages->token;
    pages->token = (sw_buffer){0};
    if (used.size) {
        sw_buffer_printf(&query, "continuation-token=");
        sw_url_put_escaped(&query, sw_buffer_slice(&used));
        sw_buffer_put_byte(&query, '&');
    }
    /* Delete markers make pages empty, and a long run of them is crossed in long steps. */
    sw_buffer_printf(&query, "list-type=2&max-keys=%zu",
                     pages->empty_pages ? PAGE_OBJECTS_MAX : SW_MIN(wanted, PAGE_OBJECTS_MAX));
    put_key_parameter(bucket, "prefix", pages->prefix, &query);
    exchange call = {
        .operation = SW_BUCKET_LIST, .key = pages->prefix, .query = sw_buffer_text(&query), .reply = &reply};
    size_t before = listing->objects.count;
    sw_status status = call.query ? perform(bucket, call, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK) {
        status =
            sw_bucket_read_page(sw_buffer_slice(&reply), bucket->address.prefix.size, listing, &pages->token, error);
        pages->empty_pages = listing->objects.count == before ? pages->empty_pages + 1 : 0;
        if (status == SW_OK && pages->token.size &&
            (pages->empty_pages > EMPTY_PAGES_MAX ||
             sw_slice_equal(sw_buffer_slice(&used), sw_buffer_slice(&pages->token))))
            status = SW_FAIL(error, SW_ERR_IO, "the listing does not advance");
        pthread_mutex_lock(&bucket->lock);
        bucket->stats.failures += status == SW_ERR_IO;
        pthread_mutex_unlock(&bucket->lock);
        report(bucket, &call, status, error);
    }
    listing->objects.count = before + SW_MIN(listing->objects.count - before, wanted);
    sw_buffer_free(&query);
    sw_buffer_free(&reply);
    sw_buffer_free(&used);
    return status;
}

sw_status sw_bucket_list(sw_bucket *bucket, const char *prefix, size_t count_max, sw_bucket_listing *listing,
                         sw_error *error)
{
    pager pages = {.prefix = prefix};
    sw_status status = SW_OK;
    for (bool has_more = true; status == SW_OK && has_more && count_max > 0; has_more = pages.token.size > 0) {
        size_t before = listing->objects.count;
        status = list_page(bucket, &pages, count_max, listing, error);
        count_max -= listing->objects.count - before;
    }
    sw_buffer_free(&pages.token);
    return status;
}

sw_status sw_bucket_confirm_loss(sw_bucket *bucket, const char *key, size_t given_size, sw_error *error)
{
    sw_bucket_listing listing = {0};
    sw_status status = sw_bucket_list(bucket, key, 1, &listing, error);
    const sw_listed_object *listed = listing.objects.items;
    if (status == SW_OK && listing.objects.count && strcmp(listed->key, key) == 0 && listed->size != given_size)
        status = SW_FAIL(error, SW_ERR_IO, "the bucket lists %s, but did not give it", key);
    sw_bucket_listing_free(&listing);
    return status;
}

sw_status sw_bucket_walk(sw_bucket *bucket, const char *prefix, sw_object_visitor *visit, void *context,
                         const atomic_bool *stopping, sw_error *error)
{
    pager pages = {.prefix = prefix};
    sw_status status = SW_OK;
    for (bool has_more = true; status == SW_OK && has_more && !*stopping; has_more = pages.token.size > 0) {
        sw_bucket_listing page = {0};
        status = list_page(bucket, &pages, SIZE_MAX, &page, error);
        for (size_t i = 0; status == SW_OK && i < page.objects.count && !*stopping; i++)
            status = visit(context, &page.objects.items[i], error);
        sw_bucket_listing_free(&page);
    }
    sw_buffer_free(&pages.token);
    return status;
}

void sw_bucket_listing_free(sw_bucket_listing *listing)
{
    SW_VEC_FREE(&listing->objects);
    sw_arena_free(&listing->keys);
}

sw_bucket_stats sw_bucket_get_stats(sw_bucket *bucket)
{
    pthread_mutex_lock(&bucket->lock);
    sw_bucket_stats stats = bucket->stats;
    pthread_mutex_unlock(&bucket->lock);
    return stats;
}

sw_status sw_bucket_open(const sw_bucket_options *options, sw_bucket **opened, sw_error *error)
{
    sw_bucket *bucket = sw_alloc(1, sizeof *bucket);
    if (!bucket)
        return SW_FAIL_MEMORY(error);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    bucket->options = *options;
    pthread_mutex_init(&bucket->lock, NULL);
    sw_buffer_printf(&bucket->signing, "aws:amz:%s:s3", options->region);
    sw_status status = sw_buffer_text(&bucket->signing)
                           ? sw_bucket_address_parse(options->url, options->addressing, &bucket->address, error)
                           : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = sw_credential_provider_start(&bucket->options, &bucket->address, &bucket->credentials, error);
    if (status == SW_OK)
        *opened = bucket;
    else
        sw_bucket_close(bucket);
    return status;
}

void sw_bucket_close(sw_bucket *bucket)
{
    if (!bucket)
        return;
    while (bucket->idle_count)
        curl_easy_cleanup(bucket->idle[--bucket->idle_count]);
    sw_credential_provider_stop(bucket->credentials);
    sw_bucket_address_free(&bucket->address);
    sw_buffer_free(&bucket->signing);
    sw_free(bucket);
    curl_global_cleanup();
}
