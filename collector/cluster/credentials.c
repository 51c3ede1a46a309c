#include "cluster/credentials.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/periodic_job.h"
#include "cluster/bucket_replies.h"
#include "cluster/credential_formats.h"

#define REQUEST_SECONDS_MAX 5L
#define REPLY_BYTES_MAX 65536
#define RENEWAL_INTERVAL_MAX SW_HOUR
/* Where ECS documents that AWS_CONTAINER_CREDENTIALS_RELATIVE_URI is served. */
#define ECS_AGENT "http://169.254.170.2"

/* Reads its files anew each time, since the platform replaces them. */
typedef sw_status credential_source(const sw_credential_provider *self, sw_buffer *scratch, sw_credentials *out,
                                    sw_error *error);

struct sw_credential_provider {
    const sw_bucket_options *options;
    bool is_on_aws;
    credential_source *source;
    sw_periodic_job renewing;
    int64_t renewal_due_ns; /* monotonic */
    atomic_bool was_refused;
    pthread_mutex_t lock;
    sw_credentials current;
};

/* NULL if it is unset or empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static size_t keep_reply(char *data, size_t item_size, size_t count, void *context)
{
    sw_buffer *reply = context;
    sw_buffer_put(reply, sw_slice_of(data, item_size * count));
    return reply->failed || reply->size > REPLY_BYTES_MAX ? 0 : item_size * count;
}

typedef struct {
    const char *url;
    const char *form;   /* to post, or NULL */
    const char *header; /* or NULL */
    bool is_direct;     /* never through a proxy */
} request;

/* It follows no redirect, which would take the token elsewhere. */
static sw_status ask(request asked, sw_buffer *reply, sw_error *error)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return SW_FAIL_MEMORY(error);
    struct curl_slist header = {.data = (char *)asked.header};
    sw_buffer_clear(reply);
    curl_easy_setopt(curl, CURLOPT_URL, asked.url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, asked.header ? &header : NULL);
    curl_easy_setopt(curl, CURLOPT_PROXY, asked.is_direct ? "" : NULL);
    if (asked.form)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, asked.form);
    CURLcode code = curl_easy_perform(curl);
    long http_status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &http_status);
    curl_easy_cleanup(curl);
    if (code != CURLE_OK)
        return SW_FAIL(error, SW_ERR_IO, "%s", curl_easy_strerror(code));
    if (http_status == 200)
        return SW_OK;
    sw_bucket_refusal refusal;
    sw_bucket_read_refusal(sw_buffer_slice(reply), "ErrorResponse", &refusal);
    return SW_FAIL(error, SW_ERR_IO, "HTTP %ld %s", http_status,
                   http_status / 100 == 3 ? "is a redirect, and none is followed" : refusal.code);
}

static sw_status from_keys(const sw_credential_provider *self, sw_buffer *scratch, sw_credentials *out, sw_error *error)
{
    (void)scratch;
    const sw_bucket_options *given = self->options;
    if (!given->access_key || !given->secret_key)
        return SW_FAIL(error, SW_ERR_MALFORMED, "give --s3-access-key and --s3-secret-key, or another source");
    return sw_credentials_set(out, sw_text(given->access_key), sw_text(given->secret_key),
                              sw_text(given->session_token ? given->session_token : ""), error);
}

static sw_status from_file(const sw_credential_provider *self, sw_buffer *scratch, sw_credentials *out, sw_error *error)
{
    (void)self;
    const char *path = variable("AWS_SHARED_CREDENTIALS_FILE");
    const char *profile = variable("AWS_PROFILE");
    if (!path)
        return SW_FAIL(error, SW_ERR_MALFORMED, "set AWS_SHARED_CREDENTIALS_FILE");
    SW_TRY(sw_files_read_all(&sw_real_files, path, scratch, error));
    return sw_credentials_read_profile(sw_buffer_slice(scratch), profile ? profile : "default", out, error);
}

static sw_status from_web_identity(const sw_credential_provider *self, sw_buffer *scratch, sw_credentials *out,
                                   sw_error *error)
{
    const char *path = variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    const char *role = variable("AWS_ROLE_ARN");
    const char *session = variable("AWS_ROLE_SESSION_NAME");
    const char *endpoint = variable("AWS_ENDPOINT_URL_STS");
    if (!path || !role)
        return SW_FAIL(error, SW_ERR_MALFORMED, "set AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN");
    if (!endpoint && !self->is_on_aws)
        return SW_FAIL(error, SW_ERR_MALFORMED, "set AWS_ENDPOINT_URL_STS, since the bucket is not at amazonaws.com");
    sw_path regional = sw_path_make("https://sts.%s.amazonaws.com/", self->options->region);
    endpoint = endpoint ? endpoint : regional.text;
    SW_TRY(sw_files_read_all(&sw_real_files, path, scratch, error));
    sw_buffer form = {0};
    sw_buffer_printf(&form, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=");
    sw_url_put_escaped(&form, sw_text(role));
    sw_buffer_printf(&form, "&RoleSessionName=");
    sw_url_put_escaped(&form, sw_text(session ? session : "stackwell"));
    sw_buffer_printf(&form, "&WebIdentityToken=");
    sw_url_put_escaped(&form, sw_credential_trim(sw_buffer_slice(scratch)));
    request asked = {endpoint, .form = sw_buffer_text(&form), .is_direct = sw_url_is_loopback(endpoint)};
    sw_status status = asked.form ? ask(asked, scratch, error) : SW_FAIL_MEMORY(error);
    sw_buffer_free(&form);
    return status == SW_OK ? sw_credentials_read_sts(sw_buffer_slice(scratch), out, error) : status;
}

static sw_status from_container(const sw_credential_provider *self, sw_buffer *scratch, sw_credentials *out,
                                sw_error *error)
{
    (void)self;
    const char *full = variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *path = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *given = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (!full && (!relative || *relative != '/'))
        return SW_FAIL(error, SW_ERR_MALFORMED, "set AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (path)
        SW_TRY(sw_files_read_all(&sw_real_files, path, scratch, error));
    sw_slice token = sw_credential_trim(path ? sw_buffer_slice(scratch) : sw_text(given ? given : ""));
    if (!sw_credential_is_printable(token))
        return SW_FAIL(error, SW_ERR_MALFORMED, "the authorization token has a control character");
    sw_buffer header = {0};
    sw_buffer_printf(&header, "Authorization: "); /* libcurl leaves out one without a value */
    sw_buffer_put(&header, token);
    sw_path at_agent = sw_path_make(ECS_AGENT "%s", full ? "" : relative);
    request asked = {full ? full : at_agent.text, .header = sw_buffer_text(&header), .is_direct = true};
    sw_status status = asked.header ? ask(asked, scratch, error) : SW_FAIL_MEMORY(error);
    sw_buffer_free(&header);
    return status == SW_OK ? sw_credentials_read_container(sw_buffer_slice(scratch), out, error) : status;
}

/* Half of their life is left for an outage of the source, which leaves the earlier ones in use. A file does not say
 * when it expires, so it is read in every round. */
static sw_status renew(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_credential_provider *self = context;
    if (!atomic_exchange(&self->was_refused, false) && sw_clock_monotonic() < self->renewal_due_ns)
        return SW_OK;
    self->renewal_due_ns = 0;
    sw_credentials fresh = {0};
    sw_buffer scratch = {0};
    sw_status status = self->source(self, &scratch, &fresh, error);
    sw_buffer_free(&scratch);
    SW_TRY_AT(status, error, "cannot get the bucket's credentials (--s3-credentials %s)", self->options->credentials);
    int64_t wait_ns = fresh.expires_ns > 0        ? (fresh.expires_ns - sw_clock_now()) / 2
                      : self->source == from_file ? 0
                                                  : RENEWAL_INTERVAL_MAX;
    self->renewal_due_ns = sw_clock_monotonic() + SW_MIN(wait_ns, RENEWAL_INTERVAL_MAX);
    pthread_mutex_lock(&self->lock);
    self->current = fresh;
    pthread_mutex_unlock(&self->lock);
    return SW_OK;
}

static credential_source *source_named(const char *name)
{
    static const struct {
        const char *name;
        credential_source *source;
    } sources[] = {
        {"keys", from_keys}, {"file", from_file}, {"web-identity", from_web_identity}, {"container", from_container}};
    for (size_t i = 0; name && i < SW_COUNT(sources); i++) {
        if (strcmp(name, sources[i].name) == 0)
            return sources[i].source;
    }
    return NULL;
}

sw_status sw_credential_provider_start(const sw_bucket_options *options, const sw_bucket_address *address,
                                       sw_credential_provider **started, sw_error *error)
{
    credential_source *source = source_named(options->credentials);
    if (!source)
        return SW_FAIL(error, SW_ERR_MALFORMED, "--s3-credentials must be keys, file, web-identity or container");
    if (source != from_keys && (options->access_key || options->secret_key || options->session_token))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "--s3-credentials %s takes no --s3-access-key, --s3-secret-key or --s3-session-token",
                       options->credentials);
    sw_credential_provider *self = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (sw_credential_provider){.options = options,
                                     .is_on_aws = address->is_on_aws,
                                     .source = source,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .renewing = {.round = renew,
                                                  .context = self,
                                                  .name = "credentials",
                                                  .budget = SW_BUDGET_ESSENTIAL,
                                                  .pause_after_failure_ns = 2 * SW_SECOND,
                                                  SW_PERIODIC_JOB_INITIALIZER}};
    sw_status status = renew(self, false, error);
    if (status == SW_OK && source != from_keys)
        status = sw_periodic_job_start(&self->renewing, error);
    if (status == SW_OK)
        *started = self;
    else
        sw_free(self);
    return status;
}

void sw_credential_provider_stop(sw_credential_provider *provider)
{
    if (provider)
        sw_periodic_job_stop(&provider->renewing);
    sw_free(provider);
}

void sw_credential_provider_get(sw_credential_provider *provider, sw_credentials *out)
{
    pthread_mutex_lock(&provider->lock);
    *out = provider->current;
    pthread_mutex_unlock(&provider->lock);
}

bool sw_credential_provider_refused(sw_credential_provider *provider)
{
    provider->was_refused = true;
    return provider->source != from_keys;
}
