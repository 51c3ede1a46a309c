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
#include "cluster/bucket_replies.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
#define PAGE_OBJECTS_MAX 1000
#define TRIES_MAX 3
#define CONNECT_SECONDS_MAX 3L
#define SILENT_SECONDS_MAX 10L
/* After every try of a call has failed, others fail at once for this long, and so hold up no thread. */
#define DOWN_FOR (500 * SW_MILLISECOND)
#define IDLE_HANDLES_MAX 32

struct sw_bucket {
    sw_bucket_options options;
    sw_buffer address; /* of the bucket itself; these three are C strings */
    sw_buffer prefix;  /* empty, or ending in a slash */
    sw_buffer signing;
    bool is_loopback;

    pthread_mutex_t lock;
    CURL *idle[IDLE_HANDLES_MAX]; /* each with its connection */
    size_t idle_count;
    sw_bucket_stats stats;
    int64_t down_until_ns;
    sw_error down_cause;
};

typedef struct {
    sw_bucket_operation operation;
    const char *key;   /* or the prefix that is listed */
    const char *query; /* of a listing */
    const char *range;
    bool only_if_new;
    /* What is sent: `size` bytes of `content`, or if that is NULL of `file`. */
    const uint8_t *content;
    int file;
    uint64_t size;
    uint64_t sent;
    sw_buffer *reply;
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
    curl_easy_setopt(curl, CURLOPT_USERNAME, bucket->options.access_key);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, bucket->options.secret_key);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_part);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call->reply);
    curl_easy_setopt(curl, CURLOPT_RANGE, call->range);
    if (bucket->is_loopback)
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

/* SW_ERR_BUSY if it is worth trying again. */
static sw_status judge(const exchange *call, CURLcode code, long http_status, sw_error *error)
{
    if (call->reply->failed)
        return SW_FAIL_MEMORY(error);
    if (code != CURLE_OK)
        return SW_FAIL(error, SW_ERR_BUSY, "%s", curl_easy_strerror(code));
    if (http_status / 100 == 2)
        return SW_OK;
    sw_error named;
    sw_bucket_read_error_code(sw_buffer_slice(call->reply), &named);
    sw_error_set(error, "HTTP %ld %.100s", http_status, named.detail);
    if (http_status == 404 && strcmp(named.detail, "NoSuchKey") == 0)
        return SW_ERR_NOT_FOUND;
    if (http_status == 412)
        return SW_ERR_CONFLICT;
    if (http_status == 416)
        return SW_ERR_CORRUPT;
    return http_status >= 500 || http_status == 409 || http_status == 429 ? SW_ERR_BUSY : SW_ERR_IO;
}

static sw_status try_once(sw_bucket *bucket, exchange *call, const char *url, struct curl_slist *headers,
                          sw_error *error)
{
    CURL *curl = take_handle(bucket);
    if (!curl)
        return SW_FAIL_MEMORY(error);
    call->sent = 0;
    sw_buffer_clear(call->reply);
    set_options(bucket, curl, call);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    CURLcode code = curl_easy_perform(curl);
    long http_status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &http_status);
    sw_status status = judge(call, code, http_status, error);
    return_handle(bucket, curl, call, status == SW_ERR_BUSY || status == SW_ERR_IO);
    return status;
}

static sw_status keep_trying(sw_bucket *bucket, exchange *call, const char *url, struct curl_slist *headers,
                             sw_error *error)
{
    pthread_mutex_lock(&bucket->lock);
    bool is_down = sw_clock_monotonic() < bucket->down_until_ns;
    if (is_down)
        *error = bucket->down_cause;
    pthread_mutex_unlock(&bucket->lock);
    if (is_down)
        return SW_ERR_IO;
    for (int tries = 1; tries <= TRIES_MAX; tries++) {
        sw_status status = try_once(bucket, call, url, headers, error);
        if (status != SW_ERR_BUSY)
            return status;
        if (tries < TRIES_MAX)
            nanosleep(&(struct timespec){.tv_nsec = 50 * SW_MILLISECOND * tries}, NULL);
    }
    pthread_mutex_lock(&bucket->lock);
    bucket->down_until_ns = sw_clock_monotonic() + DOWN_FOR;
    bucket->down_cause = *error;
    pthread_mutex_unlock(&bucket->lock);
    return SW_ERR_IO;
}

static sw_status perform(sw_bucket *bucket, exchange call, sw_error *error)
{
    static const char *const verbs[SW_BUCKET_OPERATIONS] = {"read", "write", "list", "remove"};
    char hash_line[] = "x-amz-content-sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
    if (!hash_content(&call, strchr(hash_line, ' ') + 1))
        return SW_FAIL(error, SW_ERR_IO, "cannot read the file that is to become %s", call.key);
    sw_buffer url = {0};
    sw_buffer token_line = {0};
    sw_buffer ignored_reply = {0};
    call.reply = call.reply ? call.reply : &ignored_reply;
    if (call.query)
        sw_buffer_printf(&url, "%s?%s", bucket->address.data, call.query);
    else
        sw_buffer_printf(&url, "%s/%s%s", bucket->address.data, bucket->prefix.data, call.key);
    const char *token = bucket->options.session_token;
    sw_buffer_printf(&token_line, "x-amz-security-token: %s", token ? token : "");

    struct curl_slist always = {.data = hash_line};
    struct curl_slist with_token = {.data = (char *)sw_buffer_text(&token_line), .next = &always};
    struct curl_slist if_new = {.data = "If-None-Match: *", .next = token ? &with_token : &always};
    sw_status status =
        sw_buffer_text(&url) && with_token.data
            ? keep_trying(bucket, &call, (const char *)url.data, call.only_if_new ? &if_new : if_new.next, error)
            : SW_FAIL_MEMORY(error);
    if (status != SW_OK && status != SW_ERR_MEMORY)
        sw_error_locate(error, "cannot %s %s in the bucket", verbs[call.operation], call.key);
    sw_buffer_free(&url);
    sw_buffer_free(&token_line);
    sw_buffer_free(&ignored_reply);
    return status;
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
    const char *parts[] = {(const char *)bucket->prefix.data, key};
    for (size_t i = 0; i < SW_COUNT(parts); i++) {
        char *escaped = curl_easy_escape(NULL, parts[i], 0);
        query->failed |= !escaped;
        sw_buffer_put(query, sw_text(escaped ? escaped : ""));
        curl_free(escaped);
    }
}

sw_status sw_bucket_list(sw_bucket *bucket, const char *prefix, const char *after, size_t count_max,
                         sw_listing *listing, sw_error *error)
{
    sw_buffer query = {0};
    sw_buffer reply = {0};
    sw_status status = SW_OK;
    for (bool has_more = true; status == SW_OK && has_more && count_max > 0;) {
        sw_buffer_clear(&query);
        sw_buffer_printf(&query, "list-type=2&max-keys=%zu", SW_MIN(count_max, PAGE_OBJECTS_MAX));
        put_key_parameter(bucket, "prefix", prefix, &query);
        if (after)
            put_key_parameter(bucket, "start-after", after, &query);
        exchange call = {.operation = SW_BUCKET_LIST, .key = prefix, .query = sw_buffer_text(&query), .reply = &reply};
        size_t before = listing->objects.count;
        status = call.query ? perform(bucket, call, error) : SW_FAIL_MEMORY(error);
        if (status == SW_OK)
            status = sw_bucket_read_page(sw_buffer_slice(&reply), bucket->prefix.size, listing, &has_more, error);
        size_t added = listing->objects.count - before;
        if (status == SW_OK && has_more && added == 0)
            status = SW_FAIL(error, SW_ERR_IO, "the bucket's listing of %s is incomplete", prefix);
        after = added ? listing->objects.items[listing->objects.count - 1].key : after;
        count_max -= SW_MIN(added, count_max);
    }
    sw_buffer_free(&query);
    sw_buffer_free(&reply);
    return status;
}

void sw_listing_free(sw_listing *listing)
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

static sw_status split_url(sw_bucket *bucket, const char *url, sw_error *error)
{
    bool has_scheme = sw_slice_starts_with(sw_text(url), "http://") || sw_slice_starts_with(sw_text(url), "https://");
    const char *host = has_scheme ? strstr(url, "://") + 3 : "";
    const char *path = strchrnul(host, '/');
    const char *prefix = strchrnul(path + (*path != '\0'), '/');
    if (path == host || prefix - path < 2 || path[strspn(path, KEY_CHARACTERS)] || strchr(host, '@') ||
        strstr(path, "//"))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "--bucket is not ENDPOINT/BUCKET or ENDPOINT/BUCKET/PREFIX, such as "
                       "https://s3.eu-west-1.amazonaws.com/profiles");
    bucket->is_loopback =
        sw_slice_starts_with(sw_text(host), "127.") || sw_slice_starts_with(sw_text(host), "localhost:");
    sw_buffer_put(&bucket->address, sw_slice_of(url, (size_t)(prefix - url)));
    prefix += *prefix != '\0';
    sw_buffer_printf(&bucket->prefix, "%s%s", prefix, *prefix && prefix[strlen(prefix) - 1] != '/' ? "/" : "");
    sw_buffer_printf(&bucket->signing, "aws:amz:%s:s3", bucket->options.region);
    return sw_buffer_text(&bucket->address) && sw_buffer_text(&bucket->prefix) && sw_buffer_text(&bucket->signing)
               ? SW_OK
               : SW_FAIL_MEMORY(error);
}

sw_status sw_bucket_open(const sw_bucket_options *options, sw_bucket **opened, sw_error *error)
{
    sw_bucket *bucket = sw_alloc(1, sizeof *bucket);
    if (!bucket)
        return SW_FAIL_MEMORY(error);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    bucket->options = *options;
    pthread_mutex_init(&bucket->lock, NULL);
    sw_status status = split_url(bucket, options->url, error);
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
    sw_buffer_free(&bucket->address);
    sw_buffer_free(&bucket->prefix);
    sw_buffer_free(&bucket->signing);
    sw_free(bucket);
    curl_global_cleanup();
}
