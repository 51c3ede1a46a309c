#include "cli/serve_options.h"

#include <unistd.h>

#include "base/cgroup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "scrape/discovery/source.h"
#include "store/retention_rules.h"

#define METRIC_FUNCTIONS_MAX 1000
#define MEMORY_BYTES_MIN ((uint64_t)16 << 20)
#define AUTOMATIC_MEMORY_BYTES ((uint64_t)1 << 30)
#define AUTOMATIC_DISK_BYTES ((uint64_t)50 << 30)

#define AT(member) offsetof(sw_serve_settings, member)

const sw_option sw_serve_options[] = {
    {"listen", SW_OPTION_TEXT, AT(listen), "HOST:PORT", "127.0.0.1:4040", "where to listen; port 0 picks a free one"},
    {"data", SW_OPTION_TEXT, AT(data), "DIR", SW_DEFAULT_DATA, "where to keep the data"},
    {"retention", SW_OPTION_DURATION, AT(retention_ns), "DURATION", "30d",
     "how long after its arrival data is kept; 0 for ever"},
    {"retention-for", SW_OPTION_LIST, AT(retention_rules), "TENANT[/SERVICE]=DURATION", NULL,
     "another retention for a tenant or a service; */SERVICE for that service of every tenant"},
    {"max-disk", SW_OPTION_SIZE_OR_AUTO, AT(max_disk), "SIZE", "auto",
     "past this, old data of whoever holds the most goes; 0 for no limit; auto is 50GiB, or what fits the file system"},
    {"max-memory", SW_OPTION_SIZE_OR_AUTO, AT(max_memory), "SIZE", "auto",
     "near this, requests are told to try again; auto is 1GiB, or what fits the cgroup and the machine"},
    {"tokens", SW_OPTION_TEXT, AT(tokens), "FILE", NULL,
     "the tokens that requests need, from 'stackwell token'; read again when it changes"},
    {"tls-cert", SW_OPTION_TEXT, AT(tls_certificate), "FILE", NULL,
     "serve HTTPS with this certificate and its chain, in PEM"},
    {"tls-key", SW_OPTION_TEXT, AT(tls_key), "FILE", NULL, "and this key"},
    {"allow-anonymous", SW_OPTION_FLAG, AT(allow_anonymous), NULL, NULL,
     "listen beyond loopback without --tokens: anyone who can connect may read and delete"},
    {"allow-host", SW_OPTION_LIST, AT(allowed_hosts), "NAME", NULL,
     "a public DNS name that it answers to without --tokens, or * for all"},
    {"cors-origin", SW_OPTION_LIST, AT(cors_origins), "ORIGIN", NULL,
     "a web page that may upload, such as https://app.example.com, or * for all"},
    {"proxy-address", SW_OPTION_LIST, AT(proxy_addresses), "ADDRESS[/BITS]", NULL,
     "a proxy that signs people in, and whose header is believed"},
    {"proxy-grant", SW_OPTION_LIST, AT(proxy_grants), "GRANT", NULL,
     "what they may do, as 'WHO TENANT SCOPE,...', where WHO is a user, *@DOMAIN, group:NAME or *"},
    {"proxy-user-header", SW_OPTION_TEXT, AT(proxy_user_header), "HEADER", "X-Forwarded-Email", "where it names them"},
    {"proxy-groups-header", SW_OPTION_TEXT, AT(proxy_groups_header), "HEADER", NULL,
     "and their groups, such as X-Forwarded-Groups"},
    {"tenant-upload-rate", SW_OPTION_SIZE, AT(tenant_upload_rate), "SIZE", "256MiB",
     "what one tenant may send each second; 0 for no limit"},
    {"tenant-services", SW_OPTION_COUNT, AT(tenant_services), "N", "5000",
     "the services that one tenant may have; 0 for no limit"},
    {"tenant-series", SW_OPTION_COUNT, AT(tenant_series), "N", "1000000",
     "the sets of labels that one tenant may send within 30 minutes; 0 for no limit"},
    {"log-level", SW_OPTION_WORD, AT(log_level), "LEVEL", "info", "debug, info, warn, error or off"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "write each line of the log as JSON"},
    {"watch-interval", SW_OPTION_DURATION, AT(watch_interval_ns), "DURATION", "5m",
     "how often new data is looked at for findings; 0 for never"},
    {"scrape", SW_OPTION_LIST, AT(scrape_targets), "TARGET", NULL,
     "a program whose /debug/pprof is read, as 'URL service=NAME [SETTING=VALUE]...'"},
    {"discover", SW_OPTION_LIST, AT(discovery_sources), "SOURCE", NULL,
     "where to find more, as 'kubernetes|FILE|URL [SETTING=VALUE]...'"},
    {"scrape-interval", SW_OPTION_DURATION, AT(scrape_interval_ns), "DURATION", "15s", "how often"},
    {"scrape-timeout", SW_OPTION_DURATION, AT(scrape_timeout_ns), "DURATION", "10s",
     "the time for a target's reply, besides what a CPU profile records"},
    {"scrape-max-body", SW_OPTION_SIZE, AT(scrape_body_bytes_max), "SIZE", "32MiB", "its largest reply"},
    {"debuginfod-url", SW_OPTION_LIST, AT(debuginfod_urls), "URL", NULL,
     "a debuginfod server to ask for missing symbols, as 'URL [SETTING=VALUE]...'; without it none is asked"},
    {"symbol-server-url", SW_OPTION_LIST, AT(symbol_server_urls), "URL", NULL,
     "the same for a server of Breakpad .sym files"},
    {"symbol-server-timeout", SW_OPTION_DURATION, AT(symbol_server_timeout_ns), "DURATION", "5m",
     "the time for one file from either"},
    {"notify-url", SW_OPTION_LIST, AT(notify_urls), "URL", NULL,
     "a webhook that is told of findings, as 'URL [tenant=NAME] [selector=SELECTOR] [secret=KEY]'"},
    {"notify-secret", SW_OPTION_TEXT, AT(notify_secret), "KEY", NULL, "signs for webhooks that have no secret="},
    {"alertmanager-url", SW_OPTION_LIST, AT(alertmanager_urls), "URL", NULL,
     "an Alertmanager that is told of findings, as 'URL [tenant=NAME] [selector=SELECTOR]'"},
    {"public-url", SW_OPTION_TEXT, AT(public_url), "URL", NULL,
     "where people open the dashboard, for the links of findings (default from --listen)"},
    {"metrics-function", SW_OPTION_LIST, AT(metric_functions), "SERVICE=FUNCTION", NULL,
     "a function whose CPU /v1/metrics gives; *=FUNCTION for every service"},
    {"kafka-brokers", SW_OPTION_TEXT, AT(kafka_brokers), "LIST", NULL,
     "HOST:PORT,... to send aggregates to; without it nothing is forwarded"},
    {"kafka-topic", SW_OPTION_TEXT, AT(kafka_topic), "NAME", "stackwell.aggregates", "their topic"},
    {"aggregate-window", SW_OPTION_DURATION, AT(window_ns), "DURATION", "60s", "the time that one aggregate covers"},
    {"kafka-format", SW_OPTION_WORD, AT(kafka_format), "FORMAT", "json", "json or protobuf"},
    {"kafka-property", SW_OPTION_LIST, AT(kafka_properties), "NAME=VALUE", NULL,
     "a librdkafka property, as for SASL and TLS"},
    {"kafka-username-file", SW_OPTION_TEXT, AT(kafka_username_file), "FILE", NULL,
     "holds the SASL user, and is read again when it changes"},
    {"kafka-password-file", SW_OPTION_TEXT, AT(kafka_password_file), "FILE", NULL, "the same for the password"},
    {"kafka-label", SW_OPTION_LIST, AT(kafka_labels), "NAME", NULL,
     "a label that aggregates keep besides version, or * for all"},
    {"kafka-top-functions", SW_OPTION_COUNT, AT(kafka_top_functions), "N", "100",
     "functions by each measure in an aggregate"},
    {"kafka-outbox-size", SW_OPTION_SIZE, AT(kafka_outbox_bytes), "SIZE", "256MiB",
     "disk for aggregates that are not yet delivered"},
    {"max-body", SW_OPTION_SIZE, AT(body_bytes_max), "SIZE", "256MiB", "the largest upload, as it is sent"},
    {"max-inflated", SW_OPTION_SIZE, AT(inflated_bytes_max), "SIZE", "512MiB", "the largest upload, once inflated"},
    {"keep-secrets", SW_OPTION_FLAG, AT(keeps_secrets), NULL, NULL,
     "store crashes with their passwords, tokens, cookies and card numbers"},
    {"idle-timeout", SW_OPTION_DURATION, AT(idle_timeout_ns), "DURATION", "60s", "a silent connection is closed"},
    {"request-timeout", SW_OPTION_DURATION, AT(request_timeout_ns), "DURATION", "10m",
     "the time to send one request, or to read its reply"},
    {"query-timeout", SW_OPTION_DURATION, AT(query_timeout_ns), "DURATION", "60s",
     "a longer query gets 503; 0 for no limit"},
    {"retry-window", SW_OPTION_DURATION, AT(retry_window_ns), "DURATION", "1h",
     "how long the retry of an upload that states no time is recognised by its key"},
    {"head-size", SW_OPTION_SIZE, AT(head_bytes_max), "SIZE", NULL,
     "a service's newest data is sealed into a chunk at this size (default 16MiB, or a sixteenth of --max-memory if "
     "that is less)"},
    {"head-age", SW_OPTION_DURATION, AT(head_age_ns), "DURATION", "15m", "or at this age"},
    {"role", SW_OPTION_WORD, AT(role), "ROLE", "single",
     "single, or in a cluster gateway, builder or querier, which need --kafka-brokers and --bucket"},
    {"bucket", SW_OPTION_TEXT, AT(bucket), "URL", NULL, "the cluster's S3 bucket, as ENDPOINT/BUCKET[/PREFIX]"},
    {"s3-region", SW_OPTION_TEXT, AT(s3_region), "NAME", "us-east-1", "its region"},
    {"s3-addressing", SW_OPTION_WORD, AT(s3_addressing), "STYLE", "path",
     "path, or virtual to put the bucket's name in the host"},
    {"s3-credentials", SW_OPTION_WORD, AT(s3_credentials), "SOURCE", "keys",
     "keys; or file, web-identity or container, which read AWS's variables and are renewed"},
    {"s3-access-key", SW_OPTION_TEXT, AT(s3_access_key), "KEY", NULL, "with the next two, the source \"keys\""},
    {"s3-secret-key", SW_OPTION_TEXT, AT(s3_secret_key), "KEY", NULL, "best given in the environment or --config"},
    {"s3-session-token", SW_OPTION_TEXT, AT(s3_session_token), "TOKEN", NULL, "for temporary credentials"},
    {"upload-topic", SW_OPTION_TEXT, AT(upload_topic), "NAME", "stackwell.uploads",
     "the topic between gateways and builders"},
    {"shards", SW_OPTION_COUNT, AT(shards), "N", "16", "its partitions; fixed when a cluster first starts"},
    {"max-delay", SW_OPTION_DURATION, AT(delay_ns), "DURATION", "30s", "within which queriers see an upload"},
    {"cache-size", SW_OPTION_SIZE, AT(cache_bytes), "SIZE", "10GiB",
     "disk in --data for a querier's or builder's chunks"},
    {"spread", SW_OPTION_LIST, AT(spreads), "SERVICE=N", NULL,
     "place this service's new instances on N shards, and not one"},
    {"spread-after", SW_OPTION_DURATION, AT(spread_after_ns), "DURATION", "15m",
     "how long a new --spread first learns which instances must stay"},
};

static sw_status set_log_level(const char *name, sw_error *error)
{
    static const char *const names[] = {"debug", "info", "warn", "error", "off"};
    for (sw_log_level level = 0; name && level < SW_COUNT(names); level++) {
        if (strcmp(name, names[level]) == 0) {
            sw_log_set_level(level);
            return SW_OK;
        }
    }
    return SW_FAIL(error, SW_ERR_MALFORMED, "--log-level must be debug, info, warn, error or off");
}

static bool is_text(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static bool are_origins(const sw_text_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *authority = strstr(list->items[i], "://");
        const char *path = authority ? strchr(authority + 3, '/') : NULL;
        if (!is_text(list->items[i], "*") && (!authority || (path && path[1])))
            return false;
    }
    return true;
}

bool sw_serve_role(const sw_serve_settings *settings, sw_role *role)
{
    static const char *const names[] = {
        [SW_ROLE_GATEWAY] = "gateway", [SW_ROLE_BUILDER] = "builder", [SW_ROLE_QUERIER] = "querier"};
    for (*role = 0; *role < SW_COUNT(names); ++*role) {
        if (is_text(settings->role, names[*role]))
            return true;
    }
    return false;
}

bool sw_serve_needs_sign_in(const sw_serve_settings *settings)
{
    return settings->tokens || settings->proxy_addresses.count;
}

sw_proxy_settings sw_serve_proxy(const sw_serve_settings *settings)
{
    return (sw_proxy_settings){.user_header = settings->proxy_user_header,
                               .groups_header = settings->proxy_groups_header,
                               .addresses = settings->proxy_addresses.items,
                               .address_count = settings->proxy_addresses.count,
                               .grants = settings->proxy_grants.items,
                               .grant_count = settings->proxy_grants.count};
}

static sw_status check_proxy(const sw_serve_settings *settings, sw_error *error)
{
    sw_proxy_settings given = sw_serve_proxy(settings);
    sw_proxy *proxy = sw_proxy_create();
    sw_status status = proxy ? sw_proxy_configure(proxy, &given, error) : SW_FAIL_MEMORY(error);
    sw_proxy_destroy(proxy);
    return status;
}

sw_scrape_settings sw_serve_scraping(const sw_serve_settings *settings)
{
    return (sw_scrape_settings){.lines = settings->scrape_targets.items,
                                .line_count = settings->scrape_targets.count,
                                .sources = settings->discovery_sources.items,
                                .source_count = settings->discovery_sources.count,
                                .shares_discovered =
                                    settings->discovery_sources.count && sw_serve_role(settings, &(sw_role){0}),
                                .has_tenants = sw_serve_needs_sign_in(settings),
                                .interval_ns = settings->scrape_interval_ns,
                                .timeout_ns = settings->scrape_timeout_ns,
                                .body_bytes_max = settings->scrape_body_bytes_max};
}

sw_symbol_server_settings sw_serve_symbol_servers(const sw_serve_settings *settings)
{
    return (sw_symbol_server_settings){
        .lines = {[SW_SERVER_DEBUGINFOD] = {settings->debuginfod_urls.items, settings->debuginfod_urls.count},
                  [SW_SERVER_BREAKPAD] = {settings->symbol_server_urls.items, settings->symbol_server_urls.count}},
        .timeout_ns = settings->symbol_server_timeout_ns,
        .file_bytes_max = SW_MIN(settings->inflated_bytes_max, sw_share_bytes(SW_SHARE_FETCHED_FILE))};
}

static sw_status check_symbol_servers(const sw_serve_settings *settings, sw_error *error)
{
    sw_symbol_server_settings listed = sw_serve_symbol_servers(settings);
    sw_symbol_servers servers;
    sw_status status = sw_symbol_servers_parse(&listed, &servers, error);
    sw_symbol_servers_free(&servers);
    return status;
}

static sw_status check_scrape_targets(const sw_serve_settings *settings, sw_error *error)
{
    sw_scrape_settings scraping = sw_serve_scraping(settings);
    sw_scrape_targets targets;
    sw_status status = sw_scrape_targets_parse(&scraping, &targets, error);
    sw_scrape_targets_free(&targets);
    for (size_t i = 0; i < scraping.source_count && status == SW_OK; i++) {
        sw_discovery_source source;
        status = sw_discovery_source_parse(&source, &scraping, i, error);
        sw_discovery_source_free(&source);
    }
    return status;
}

sw_notify_settings sw_serve_notifying(const sw_serve_settings *settings)
{
    return (sw_notify_settings){.webhooks = {settings->notify_urls.items, settings->notify_urls.count},
                                .alertmanagers = {settings->alertmanager_urls.items, settings->alertmanager_urls.count},
                                .secret = settings->notify_secret};
}

static sw_status check_notify_routes(const sw_serve_settings *settings, sw_error *error)
{
    sw_notify_settings notifying = sw_serve_notifying(settings);
    sw_notify_routes routes;
    sw_status status = sw_notify_routes_parse(&notifying, &routes, error);
    sw_notify_routes_free(&routes);
    return status;
}

static bool is_public_url(const char *text)
{
    const char *host = strstr(text, "://");
    return (sw_slice_starts_with(sw_text(text), "http://") || sw_slice_starts_with(sw_text(text), "https://")) &&
           host && host[3] && host[3] != '/' && !strpbrk(text, " ?#@") && strlen(text) < SW_PUBLIC_URL_SIZE &&
           sw_utf8_is_clean(sw_text(text));
}

static bool are_functions(const sw_text_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *equals = strchr(list->items[i], '=');
        if (!equals || equals == list->items[i] || !equals[1] || !sw_utf8_is_clean(sw_text(list->items[i])))
            return false;
    }
    return list->count <= METRIC_FUNCTIONS_MAX;
}

/* The last quarter is for what --max-memory does not cover, and for the kernel's own use. */
static uint64_t fitting_memory_bytes(void)
{
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t group = sw_cgroup_memory_limit("/proc/self");
    return SW_MAX(SW_MIN(SW_MIN(machine, group) / 4 * 3, AUTOMATIC_MEMORY_BYTES), MEMORY_BYTES_MIN);
}

sw_status sw_serve_limits_resolve(const sw_serve_settings *settings, sw_serve_limits *limits, sw_error *error)
{
    limits->memory_bytes_max = settings->max_memory == SW_SIZE_AUTO ? fitting_memory_bytes() : settings->max_memory;
    if (limits->memory_bytes_max < MEMORY_BYTES_MIN)
        return SW_FAIL(error, SW_ERR_MALFORMED, "--max-memory must be at least 16MiB");

    limits->fits_disk = settings->max_disk == SW_SIZE_AUTO;
    limits->disk_bytes_max = limits->fits_disk ? AUTOMATIC_DISK_BYTES : settings->max_disk;
    if (limits->disk_bytes_max > 0 && limits->disk_bytes_max < 1024)
        return SW_FAIL(error, SW_ERR_MALFORMED, "--max-disk counts bytes unless it has a unit, as in 50GiB");

    if (!SW_VEC_EXTEND(&limits->retention_rules, settings->retention_rules.count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < settings->retention_rules.count; i++)
        SW_TRY_AT(sw_retention_rule_parse(settings->retention_rules.items[i], &limits->retention_rules.items[i], error),
                  error, "--retention-for");
    return SW_OK;
}

sw_status sw_serve_settings_check(const sw_serve_settings *settings, sw_error *error)
{
    bool in_cluster = sw_serve_role(settings, &(sw_role){0});
    const struct {
        bool holds;
        const char *otherwise;
    } rules[] = {
        {in_cluster || is_text(settings->role, "single"), "--role must be single, gateway, builder or querier"},
        {in_cluster || (!settings->bucket && !settings->spreads.count),
         "--bucket and --spread are for a cluster: give --role too"},
        {!in_cluster ||
             (settings->kafka_brokers && settings->bucket && settings->s3_region && settings->upload_topic &&
              (!is_text(settings->s3_credentials, "keys") || (settings->s3_access_key && settings->s3_secret_key))),
         "a role in a cluster needs --kafka-brokers, --bucket, --s3-access-key and --s3-secret-key, or for the last "
         "two --s3-credentials"},
        {settings->shards >= 1 && settings->shards <= SW_SHARDS_MAX, "--shards must be from 1 to 4096"},
        {settings->delay_ns >= SW_SECOND && settings->delay_ns <= SW_HOUR, "--max-delay must be from 1s to 1h"},
        {settings->spread_after_ns <= SW_DAY, "--spread-after must be at most 1d"},
        {!settings->scrape_targets.count || !in_cluster || is_text(settings->role, "gateway"),
         "in a cluster, --scrape is for a gateway"},
        {!settings->discovery_sources.count || !in_cluster || is_text(settings->role, "gateway"),
         "in a cluster, --discover is for a gateway"},
        {settings->scrape_timeout_ns >= SW_SECOND && settings->scrape_timeout_ns <= SW_HOUR,
         "--scrape-timeout must be from 1s to 1h"},
        {settings->symbol_server_timeout_ns >= SW_SECOND && settings->symbol_server_timeout_ns <= SW_HOUR,
         "--symbol-server-timeout must be from 1s to 1h"},
        {settings->scrape_body_bytes_max > 0, "--scrape-max-body must be above 0"},
        {!settings->public_url || is_public_url(settings->public_url),
         "--public-url takes http[s]://HOST[:PORT][/PATH], with no user or query"},
        {are_functions(&settings->metric_functions), "--metrics-function takes SERVICE=FUNCTION, up to 1000 times"},
        {!settings->tls_certificate == !settings->tls_key, "--tls-cert and --tls-key go together"},
        {!settings->tokens || !settings->allow_anonymous, "--tokens and --allow-anonymous contradict each other"},
        {!settings->proxy_addresses.count || !settings->allow_anonymous,
         "--proxy-address and --allow-anonymous contradict each other"},
        {settings->proxy_addresses.count || !settings->proxy_grants.count, "--proxy-grant needs --proxy-address"},
        {are_origins(&settings->cors_origins), "--cors-origin takes SCHEME://HOST[:PORT], with no path, or *"},
        {settings->listen && settings->data && settings->kafka_topic,
         "--listen, --data and --kafka-topic cannot be empty"},
        {settings->body_bytes_max > 0 && settings->inflated_bytes_max > 0,
         "--max-body and --max-inflated must be above 0"},
        {settings->idle_timeout_ns >= SW_SECOND && settings->idle_timeout_ns <= SW_DAY,
         "--idle-timeout must be from 1s to 1d"},
        {settings->request_timeout_ns >= SW_SECOND, "--request-timeout must be at least 1s"},
        {settings->head_age_ns > 0 && settings->retry_window_ns > 0, "--head-age and --retry-window must be above 0"},
        {settings->window_ns > 0 && settings->window_ns % SW_SECOND == 0,
         "--aggregate-window must be a whole number of seconds"},
        {is_text(settings->kafka_format, "json") || is_text(settings->kafka_format, "protobuf"),
         "--kafka-format must be json or protobuf"},
        {!settings->kafka_username_file == !settings->kafka_password_file,
         "--kafka-username-file and --kafka-password-file go together"},
    };
    for (size_t i = 0; i < SW_COUNT(rules); i++) {
        if (!rules[i].holds)
            return SW_FAIL(error, SW_ERR_MALFORMED, "%s", rules[i].otherwise);
    }
    SW_TRY(check_scrape_targets(settings, error));
    SW_TRY(check_symbol_servers(settings, error));
    SW_TRY(check_proxy(settings, error));
    SW_TRY(check_notify_routes(settings, error));
    return set_log_level(settings->log_level, error);
}
