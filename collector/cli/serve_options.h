/* The options of `stackwell serve`. */
#pragma once

#include "cli/options.h"
#include "cluster/settings.h"
#include "http/proxy.h"
#include "scrape/targets.h"
#include "symbols/servers/server_list.h"
#include "watch/notify/routes.h"

typedef struct {
    const char *listen;
    const char *data;
    const char *tokens;
    const char *log_level;
    bool json;
    int64_t retention_ns;
    sw_text_list retention_rules;
    uint64_t max_disk;
    uint64_t max_memory;
    uint64_t head_bytes_max;
    int64_t head_age_ns;
    int64_t retry_window_ns;
    uint64_t body_bytes_max;
    uint64_t inflated_bytes_max;
    bool keeps_secrets;
    int64_t idle_timeout_ns;
    int64_t request_timeout_ns;
    int64_t query_timeout_ns;
    int64_t watch_interval_ns;
    const char *kafka_brokers;
    const char *kafka_topic;
    const char *kafka_format;
    sw_text_list kafka_properties;
    const char *kafka_username_file;
    const char *kafka_password_file;
    sw_text_list kafka_labels;
    int64_t kafka_top_functions;
    uint64_t kafka_outbox_bytes;
    int64_t window_ns;
    bool allow_anonymous;
    sw_text_list allowed_hosts;
    sw_text_list cors_origins;
    sw_text_list proxy_addresses;
    sw_text_list proxy_grants;
    const char *proxy_user_header;
    const char *proxy_groups_header;
    const char *tls_certificate;
    const char *tls_key;
    uint64_t tenant_upload_rate;
    int64_t tenant_services;
    int64_t tenant_series;
    const char *role;
    const char *bucket;
    const char *s3_region;
    const char *s3_addressing;
    const char *s3_credentials;
    const char *s3_access_key;
    const char *s3_secret_key;
    const char *s3_session_token;
    const char *upload_topic;
    int64_t shards;
    int64_t delay_ns;
    uint64_t cache_bytes;
    sw_text_list spreads;
    int64_t spread_after_ns;
    sw_text_list scrape_targets;
    sw_text_list discovery_sources;
    int64_t scrape_interval_ns;
    int64_t scrape_timeout_ns;
    uint64_t scrape_body_bytes_max;

    sw_text_list debuginfod_urls;
    sw_text_list symbol_server_urls;
    int64_t symbol_server_timeout_ns;
    sw_text_list notify_urls;
    const char *notify_secret;
    sw_text_list alertmanager_urls;
    const char *public_url;
    sw_text_list metric_functions;
} sw_serve_settings;

#define SW_PUBLIC_URL_SIZE 512
#define SW_SERVE_OPTION_COUNT 68

extern const sw_option sw_serve_options[SW_SERVE_OPTION_COUNT];

/* False for a single process, and for a name that is no role. */
bool sw_serve_role(const sw_serve_settings *settings, sw_role *role);

/* Whether requests need a token or a proxy's word, and so have tenants. */
bool sw_serve_needs_sign_in(const sw_serve_settings *settings);

sw_proxy_settings sw_serve_proxy(const sw_serve_settings *settings);
sw_scrape_settings sw_serve_scraping(const sw_serve_settings *settings);
sw_symbol_server_settings sw_serve_symbol_servers(const sw_serve_settings *settings);

/* Without Kafka. */
sw_notify_settings sw_serve_notifying(const sw_serve_settings *settings);

/* What the options come to on this machine. */
typedef struct {
    uint64_t memory_bytes_max;
    uint64_t disk_bytes_max;
    bool fits_disk;
    SW_VEC(sw_retention_rule) retention_rules;
} sw_serve_limits;

/* Fills zeroed limits, whose rules must be freed whatever the result. */
sw_status sw_serve_limits_resolve(const sw_serve_settings *settings, sw_serve_limits *limits, sw_error *error);

/* Refuses values that make no sense, alone or together, and sets the log's level. */
sw_status sw_serve_settings_check(const sw_serve_settings *settings, sw_error *error);
