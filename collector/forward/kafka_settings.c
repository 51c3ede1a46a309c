#include "forward/kafka_settings.h"

#include <syslog.h>

#include "forward/kafka_login.h"

#define LOG_LINE_BYTES 1024
#define TOPIC_BYTES_MAX 249
#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

static const sw_kafka_default common_defaults[] = {
    {"client.id", "stackwell"},
    {"reconnect.backoff.max.ms", "2000"},
    {"log.connection.close", "false"},
    {"log.thread.name", "false"},
    {0},
};

/* With these, delivery reports would never come. */
static const char *const unsupported[] = {"delivery.report.only.error", "transactional.id"};

/* The longest property value that `text` starts with. A short one that is no credential, such as "1", would match
 * everywhere and tell nothing. */
static const sw_kafka_property *property_at(const sw_kafka_settings *settings, const char *text)
{
    const sw_kafka_property *found = NULL;
    for (size_t i = 0; i < settings->properties.count; i++) {
        const sw_kafka_property *given = &settings->properties.items[i];
        bool credential = sw_slice_starts_with(given->name, "sasl.") || sw_slice_starts_with(given->name, "ssl.");
        if (given->value.size >= (credential ? 1 : 4) && (!found || given->value.size > found->value.size) &&
            strncmp(text, (const char *)given->value.data, given->value.size) == 0)
            found = given;
    }
    return found;
}

/* Copies librdkafka's text with "<NAME>" in place of each property's value. Returns `out`. */
static const char *redact(const sw_kafka_settings *settings, const char *text, char out[LOG_LINE_BYTES])
{
    size_t size = 0;
    while (*text && size + 1 < LOG_LINE_BYTES) {
        const sw_kafka_property *found = property_at(settings, text);
        if (!found) {
            out[size++] = *text++;
            continue;
        }
        (void)snprintf(out + size, LOG_LINE_BYTES - size, "<%s>", (const char *)found->name.data);
        size += strlen(out + size);
        text += found->value.size;
    }
    out[size] = '\0';
    return out;
}

void sw_kafka_log(sw_kafka_settings *settings, sw_log_level level, const char *text)
{
    char line[LOG_LINE_BYTES];
    redact(settings, text, line);
    if (level == SW_LOG_DEBUG) {
        sw_log(level, "kafka: %s", line);
        return;
    }
    pthread_mutex_lock(&settings->log_lock);
    sw_log_limited(&settings->log_limit, level, "kafka: %s", line);
    pthread_mutex_unlock(&settings->log_lock);
}

static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    (void)facility;
    sw_log_level ours = level <= LOG_WARNING ? SW_LOG_WARN : SW_LOG_INFO;
    sw_kafka_log(rd_kafka_opaque(client), level == LOG_DEBUG ? SW_LOG_DEBUG : ours, text);
}

/* These repeat what on_log was told. Without a callback, librdkafka would log each of them once more. */
static void on_error(rd_kafka_t *client, int code, const char *reason, void *settings)
{
    (void)client;
    (void)code;
    sw_kafka_log(settings, SW_LOG_DEBUG, reason);
}

/* librdkafka's own explanation would quote the value. */
sw_status sw_kafka_settings_set(sw_kafka_settings *settings, const char *name, const char *value, sw_error *error)
{
    char explanation[8];
    switch (rd_kafka_conf_set(settings->configuration, name, value, explanation, sizeof explanation)) {
    case RD_KAFKA_CONF_OK:
        return SW_OK;
    case RD_KAFKA_CONF_UNKNOWN:
        return SW_FAIL(error, SW_ERR_MALFORMED, "librdkafka has no property \"%s\"", name);
    default:
        return SW_FAIL(error, SW_ERR_MALFORMED, "librdkafka does not accept the value of the property \"%s\"", name);
    }
}

static sw_status add_property(sw_kafka_settings *settings, const char *text, size_t position, sw_error *error)
{
    size_t name_size = strspn(text, LOWER_CASE_AND_DIGITS "._");
    if (name_size == 0 || text[name_size] != '=')
        return SW_FAIL(error, SW_ERR_MALFORMED, "Kafka property %zu is not NAME=VALUE, as in security.protocol=ssl",
                       position + 1);
    sw_kafka_property given = {.name = sw_arena_copy(&settings->texts, sw_slice_of(text, name_size)),
                               .value = sw_arena_copy(&settings->texts, sw_text(text + name_size + 1))};
    if (!given.name.data || !given.value.data || !SW_VEC_PUSH(&settings->properties, given))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < SW_COUNT(unsupported); i++) {
        if (sw_slice_is(given.name, unsupported[i]))
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "the Kafka property \"%s\" cannot be used: the outbox needs a report of each delivery",
                           unsupported[i]);
    }
    return sw_kafka_settings_set(settings, (const char *)given.name.data, (const char *)given.value.data, error);
}

sw_status sw_kafka_check_topic(const char *topic, sw_error *error)
{
    size_t size = strspn(topic, LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-");
    if (size == 0 || size > TOPIC_BYTES_MAX || topic[size] || strcmp(topic, ".") == 0 || strcmp(topic, "..") == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "\"%.*s\" cannot be a Kafka topic: use 1 to %d letters, digits, dots, dashes and underscores",
                       SW_QUOTE(sw_text(topic)), TOPIC_BYTES_MAX);
    return SW_OK;
}

static sw_status set_defaults(sw_kafka_settings *settings, const sw_kafka_default *defaults, sw_error *error)
{
    for (; defaults->name; defaults++)
        SW_TRY(sw_kafka_settings_set(settings, defaults->name, defaults->value, error));
    return SW_OK;
}

sw_status sw_kafka_settings_init(sw_kafka_settings *settings, const sw_forwarder_options *options,
                                 const sw_kafka_default *defaults, void *owner, sw_error *error)
{
    *settings = (sw_kafka_settings){
        .configuration = rd_kafka_conf_new(), .owner = owner, .log_lock = PTHREAD_MUTEX_INITIALIZER};
    rd_kafka_conf_set_opaque(settings->configuration, settings);
    rd_kafka_conf_set_log_cb(settings->configuration, on_log);
    rd_kafka_conf_set_error_cb(settings->configuration, on_error);
    if (!options->brokers[strspn(options->brokers, ", ")])
        return SW_FAIL(error, SW_ERR_MALFORMED, "the list of Kafka brokers is empty");
    SW_TRY(sw_kafka_settings_set(settings, "bootstrap.servers", options->brokers, error));
    SW_TRY(set_defaults(settings, common_defaults, error));
    SW_TRY(set_defaults(settings, defaults, error));
    for (size_t i = 0; i < options->property_count; i++)
        SW_TRY(add_property(settings, options->properties[i], i, error));
    return SW_OK;
}

void sw_kafka_settings_free(sw_kafka_settings *settings)
{
    if (settings->configuration)
        rd_kafka_conf_destroy(settings->configuration);
    SW_VEC_FREE(&settings->properties);
    sw_arena_free(&settings->texts);
}

sw_status sw_kafka_client_start(sw_kafka_settings *settings, rd_kafka_type_t type, rd_kafka_t **client, sw_error *error)
{
    char reason[4 * LOG_LINE_BYTES];
    rd_kafka_conf_t *configuration = rd_kafka_conf_dup(settings->configuration);
    sw_kafka_login_configure(configuration);
    *client = rd_kafka_new(type, configuration, reason, sizeof reason);
    if (*client && sw_kafka_login_add_client(*client))
        return SW_OK;
    if (*client) {
        rd_kafka_destroy(*client);
        *client = NULL;
        return SW_FAIL_MEMORY(error);
    }
    rd_kafka_conf_destroy(configuration);
    char line[LOG_LINE_BYTES];
    return SW_FAIL(error, SW_ERR_MALFORMED, "cannot make a Kafka %s: %s",
                   type == RD_KAFKA_PRODUCER ? "producer" : "consumer", redact(settings, reason, line));
}

void sw_kafka_client_stop(rd_kafka_t *client)
{
    sw_kafka_login_remove_client(client);
    rd_kafka_destroy(client);
}
