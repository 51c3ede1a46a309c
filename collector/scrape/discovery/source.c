#include "scrape/discovery/source.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/utf8.h"
#include "base/words.h"
#include "scrape/discovery/kubernetes.h"
#include "scrape/discovery/prometheus.h"

#define SOURCES_MAX 64
#define ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"
#define RETRY_PAUSE_MAX (30 * SW_SECOND)

const char *const sw_discovery_kind_names[] = {"kubernetes", "file", "http"};

typedef struct {
    sw_discovery_source *source;
    const char *api;
    const char *refresh;
} parser;

static sw_status read_setting(void *context, sw_slice name, const char *value, sw_error *error)
{
    parser *in = context;
    sw_discovery_source *source = in->source;
    if (sw_slice_is(name, "label") || sw_slice_is(name, "tenant") || sw_slice_is(name, "service") ||
        sw_slice_is(name, "api") || sw_slice_is(name, "namespace") || sw_slice_is(name, "selector"))
        source->identity = sw_identity_add(sw_identity_add(source->identity, name), sw_text(value));
    const sw_setting settings[] = {
        {"api", &in->api},
        {"namespace", &source->namespace},
        {"selector", &source->selector},
        {"refresh", &in->refresh},
        {"api_token_file", &source->requester.token_file},
        {"api_ca_file", &source->requester.ca_file},
    };
    for (size_t i = 0; i < SW_COUNT(settings); i++) {
        if (sw_slice_is(name, settings[i].name))
            return sw_settings_set(&settings[i], 1, "", name, value, error);
    }
    SW_TRY_AT(
        sw_target_draft_set(&source->template, name, value, error), error,
        "besides api, api_token_file, api_ca_file, namespace, selector and refresh, it takes a target's settings");
    return SW_OK;
}

static bool is_url(const char *text)
{
    return sw_slice_starts_with(sw_text(text), "http://") || sw_slice_starts_with(sw_text(text), "https://");
}

/* As a pod finds the API server, and its own service account. */
static sw_status settle_in_cluster(sw_discovery_source *source, sw_error *error)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !port)
        return SW_FAIL(error, SW_ERR_MALFORMED, "outside a pod, it needs api=URL");
    sw_buffer url = {0};
    sw_buffer_printf(&url, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    source->location = url.failed ? NULL : (const char *)sw_arena_copy(&source->arena, sw_buffer_slice(&url)).data;
    sw_buffer_free(&url);
    if (!source->requester.token_file)
        source->requester.token_file = ACCOUNT_DIRECTORY "/token";
    if (!source->requester.ca_file)
        source->requester.ca_file = ACCOUNT_DIRECTORY "/ca.crt";
    return source->location ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status settle_kind(const parser *in, sw_error *error)
{
    sw_discovery_source *source = in->source;
    if (source->kind != SW_DISCOVERY_KUBERNETES) {
        if (in->api || source->namespace || source->selector)
            return SW_FAIL(error, SW_ERR_MALFORMED, "api, namespace and selector are for kubernetes");
        sw_slice path = sw_text(source->location);
        if (source->kind == SW_DISCOVERY_FILE && !sw_slice_ends_with(path, ".json") && !sw_prometheus_is_yaml(path))
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "it must start with kubernetes, an http:// or https:// URL, or a .json, .yaml or .yml file");
        source->refresh_ns = source->kind == SW_DISCOVERY_FILE ? 5 * SW_SECOND : 30 * SW_SECOND;
        if (in->refresh)
            SW_TRY(sw_parse_duration(sw_text(in->refresh), &source->refresh_ns, error));
        if (source->refresh_ns < SW_SECOND || source->refresh_ns > SW_DAY)
            return SW_FAIL(error, SW_ERR_MALFORMED, "its refresh must be from 1s to 1d");
        return SW_OK;
    }
    if (in->refresh)
        return SW_FAIL(error, SW_ERR_MALFORMED, "kubernetes is watched, and takes no refresh");
    if (source->template.target.token || source->template.target.user)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "kubernetes takes no token or user, which any pod could get by annotating itself; "
                       "the API server's is api_token_file");
    if (source->namespace && source->namespace[strspn(source->namespace, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return SW_FAIL(error, SW_ERR_MALFORMED, "namespace takes one name; give a source for each");
    if (!in->api)
        return settle_in_cluster(source, error);
    source->location = in->api;
    return is_url(in->api) ? SW_OK : SW_FAIL(error, SW_ERR_MALFORMED, "its api must be an http:// or https:// URL");
}

/* By settling a target of it. */
static sw_status check_template(sw_discovery_source *source)
{
    sw_target_draft trial = source->template;
    trial.service = NULL;
    SW_TRY(sw_target_draft_set_url(&trial, "target:1"));
    const char *service = source->template.service ? source->template.service : "service";
    SW_TRY(sw_target_draft_offer_label(&trial, sw_text(SW_SERVICE_LABEL), sw_text(service)));
    SW_TRY(sw_target_draft_settle(&trial, source->has_tenants));
    source->tenant = trial.target.tenant;
    return SW_OK;
}

static sw_status read_line(sw_discovery_source *source, const char *given, sw_error *error)
{
    if (source->number > SOURCES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the limit is %d", SOURCES_MAX);
    if (!sw_utf8_is_clean(sw_text(given)))
        return SW_FAIL(error, SW_ERR_MALFORMED, "it is not UTF-8 text");
    char *text = (char *)sw_arena_copy(&source->arena, sw_text(given)).data;
    if (!text)
        return SW_FAIL_MEMORY(error);
    char *first = NULL;
    SW_TRY(sw_words_take(&text, &first, error));
    source->location = first;
    source->identity = sw_identity_add(source->identity, sw_text(first));
    if (strcmp(first, "kubernetes") != 0)
        source->kind = is_url(first) ? SW_DISCOVERY_HTTP : SW_DISCOVERY_FILE;
    parser in = {.source = source};
    SW_TRY(sw_words_read_settings(text, read_setting, &in, error));
    SW_TRY(settle_kind(&in, error));
    return check_template(source);
}

sw_status sw_discovery_source_parse(sw_discovery_source *source, const sw_scrape_settings *settings, size_t position,
                                    sw_error *error)
{
    *source = (sw_discovery_source){
        .number = position + 1,
        .template = {.target.interval_ns = settings->interval_ns, .arena = &source->arena, .error = error},
        .has_tenants = settings->has_tenants,
        .found.lock = PTHREAD_MUTEX_INITIALIZER};
    SW_TRY_AT(read_line(source, settings->sources[position], error), error, "discovery source %zu", source->number);
    return SW_OK;
}

void sw_discovery_source_report(sw_discovery_source *source, const sw_error *error)
{
    if (sw_found_set_health(&source->found, error))
        sw_log(error ? SW_LOG_WARN : SW_LOG_INFO, "discovery source %zu (%s) %s%s", source->number,
               sw_discovery_kind_names[source->kind], error ? "fails: " : "works again", error ? error->detail : "");
}

static void *follow(void *context)
{
    static sw_status (*const rounds[])(sw_discovery_source *, sw_error *) = {
        sw_kubernetes_follow, sw_prometheus_read_files, sw_prometheus_read_url};
    sw_discovery_source *source = context;
    pthread_setname_np(pthread_self(), "discovery");
    for (int64_t retry_ns = SW_SECOND;;) {
        sw_error error;
        bool failed = rounds[source->kind](source, &error) != SW_OK;
        if (source->requester.stopping)
            return NULL;
        if (!sw_found_get_state(&source->found).failed)
            retry_ns = SW_SECOND;
        sw_discovery_source_report(source, failed ? &error : NULL);
        sw_requester_sleep(&source->requester, source->refresh_ns ? source->refresh_ns : retry_ns);
        retry_ns = SW_MIN(retry_ns * 2, RETRY_PAUSE_MAX);
    }
}

sw_status sw_discovery_source_start(sw_discovery_source *source, atomic_bool *changed, sw_error *error)
{
    source->found.changed = changed;
    source->has_thread =
        sw_requester_open(&source->requester) && pthread_create(&source->thread, NULL, follow, source) == 0;
    return source->has_thread ? SW_OK : SW_FAIL(error, SW_ERR_MEMORY, "cannot start a thread for discovery");
}

void sw_discovery_source_free(sw_discovery_source *source)
{
    if (source->has_thread) {
        sw_requester_interrupt(&source->requester);
        pthread_join(source->thread, NULL);
    }
    sw_requester_close(&source->requester);
    sw_found_free(&source->found);
    sw_buffer_free(&source->version);
    sw_arena_free(&source->arena);
}
