#include "forward/producer.h"

#include <librdkafka/rdkafka.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/log.h"
#include "forward/log_limit.h"

/* What Kafka's framing may add to a message that travels alone. */
#define FRAMING_BYTES 200
#define LOG_LINE_BYTES 1024
#define TOPIC_BYTES_MAX 249
#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

static const char *const defaults[][2] = {
    {"client.id", "stackwell"},
    {"enable.idempotence", "true"},
    {"queue.buffering.max.kbytes", "8192"},
    {"message.timeout.ms", "30000"},
    {"reconnect.backoff.max.ms", "2000"},
    {"partitioner", "murmur2_random"}, /* as Java's clients do */
    {"compression.type", "gzip"},      /* the one codec that every consumer has */
    {"log.connection.close", "false"},
    {"log.thread.name", "false"},
};

/* With these, delivery reports would never come. */
static const char *const unsupported[] = {"delivery.report.only.error", "transactional.id"};

typedef struct {
    sw_slice name; /* both end in a NUL */
    sw_slice value;
} property;

struct sw_producer {
    rd_kafka_conf_t *configuration;
    rd_kafka_t *client; /* NULL while it cannot be replaced */
    const char *topic;
    size_t message_bytes_max;
    sw_delivery_report *report;
    void *context;
    SW_VEC(property) properties;
    sw_arena texts;

    pthread_mutex_t log_lock; /* librdkafka logs from its own threads */
    sw_log_limit log_limit;
};

/* The longest property value that `text` starts with. A short one that is no credential, such as "1", would match
 * everywhere and tell nothing. */
static const property *property_at(const sw_producer *producer, const char *text)
{
    const property *found = NULL;
    for (size_t i = 0; i < producer->properties.count; i++) {
        const property *given = &producer->properties.items[i];
        bool credential = sw_slice_starts_with(given->name, "sasl.") || sw_slice_starts_with(given->name, "ssl.");
        if (given->value.size >= (credential ? 1 : 4) && (!found || given->value.size > found->value.size) &&
            strncmp(text, (const char *)given->value.data, given->value.size) == 0)
            found = given;
    }
    return found;
}

/* Copies librdkafka's text with "<NAME>" in place of each property's value. Returns `out`. */
static const char *redact(const sw_producer *producer, const char *text, char out[LOG_LINE_BYTES])
{
    size_t size = 0;
    while (*text && size + 1 < LOG_LINE_BYTES) {
        const property *found = property_at(producer, text);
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

static void log_line(sw_producer *producer, sw_log_level level, const char *text)
{
    char line[LOG_LINE_BYTES];
    redact(producer, text, line);
    if (level == SW_LOG_DEBUG) {
        sw_log(level, "kafka: %s", line);
        return;
    }
    pthread_mutex_lock(&producer->log_lock);
    sw_log_limited(&producer->log_limit, level, line);
    pthread_mutex_unlock(&producer->log_lock);
}

static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    (void)facility;
    sw_log_level ours = level <= LOG_WARNING ? SW_LOG_WARN : SW_LOG_INFO;
    log_line(rd_kafka_opaque(client), level == LOG_DEBUG ? SW_LOG_DEBUG : ours, text);
}

/* These repeat what on_log was told. Without a callback, librdkafka would log each of them once more. */
static void on_error(rd_kafka_t *client, int code, const char *reason, void *producer)
{
    (void)client;
    (void)code;
    log_line(producer, SW_LOG_DEBUG, reason);
}

/* Errors that concern the topic or the credentials are not refusals: they hold for every message until mended. */
static sw_delivery classify(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
        return SW_DELIVERY_DONE;
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_MSG_SIZE:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
        return SW_DELIVERY_REFUSED;
    default:
        return SW_DELIVERY_FAILED;
    }
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque)
{
    (void)client;
    const sw_producer *producer = opaque;
    producer->report(producer->context, message->_private, classify(message->err), rd_kafka_err2str(message->err));
}

/* librdkafka's own explanation would quote the value. */
static sw_status set_property(sw_producer *producer, const char *name, const char *value, sw_error *error)
{
    char explanation[8];
    switch (rd_kafka_conf_set(producer->configuration, name, value, explanation, sizeof explanation)) {
    case RD_KAFKA_CONF_OK:
        return SW_OK;
    case RD_KAFKA_CONF_UNKNOWN:
        return SW_FAIL(error, SW_ERR_MALFORMED, "librdkafka has no property \"%s\"", name);
    default:
        return SW_FAIL(error, SW_ERR_MALFORMED, "librdkafka does not accept the value of the property \"%s\"", name);
    }
}

static sw_status add_property(sw_producer *producer, const char *text, size_t position, sw_error *error)
{
    size_t name_size = strspn(text, LOWER_CASE_AND_DIGITS "._");
    if (name_size == 0 || text[name_size] != '=')
        return SW_FAIL(error, SW_ERR_MALFORMED, "Kafka property %zu is not NAME=VALUE, as in security.protocol=ssl",
                       position + 1);
    property given = {.name = sw_arena_copy(&producer->texts, sw_slice_of(text, name_size)),
                      .value = sw_arena_copy(&producer->texts, sw_text(text + name_size + 1))};
    if (!given.name.data || !given.value.data || !SW_VEC_PUSH(&producer->properties, given))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < SW_COUNT(unsupported); i++) {
        if (sw_slice_is(given.name, unsupported[i]))
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "the Kafka property \"%s\" cannot be used: the outbox needs a report of each delivery",
                           unsupported[i]);
    }
    return set_property(producer, (const char *)given.name.data, (const char *)given.value.data, error);
}

static sw_status set_topic(sw_producer *producer, const char *topic, sw_error *error)
{
    size_t size = strspn(topic, LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-");
    if (size == 0 || size > TOPIC_BYTES_MAX || topic[size] || strcmp(topic, ".") == 0 || strcmp(topic, "..") == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "\"%.*s\" cannot be a Kafka topic: use 1 to %d letters, digits, dots, dashes and underscores",
                       SW_QUOTE(sw_text(topic)), TOPIC_BYTES_MAX);
    producer->topic = (const char *)sw_arena_copy(&producer->texts, sw_text(topic)).data;
    return producer->topic ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status configure(sw_producer *producer, const sw_forwarder_options *options, sw_error *error)
{
    rd_kafka_conf_t *configuration = producer->configuration = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(configuration, producer);
    rd_kafka_conf_set_log_cb(configuration, on_log);
    rd_kafka_conf_set_error_cb(configuration, on_error);
    rd_kafka_conf_set_dr_msg_cb(configuration, on_delivery);
    SW_TRY(set_topic(producer, options->topic, error));
    if (!options->brokers[strspn(options->brokers, ", ")])
        return SW_FAIL(error, SW_ERR_MALFORMED, "the list of Kafka brokers is empty");
    SW_TRY(set_property(producer, "bootstrap.servers", options->brokers, error));
    for (size_t i = 0; i < SW_COUNT(defaults); i++)
        SW_TRY(set_property(producer, defaults[i][0], defaults[i][1], error));
    for (size_t i = 0; i < options->property_count; i++)
        SW_TRY(add_property(producer, options->properties[i], i, error));

    char digits[32] = "";
    size_t size = sizeof digits;
    (void)rd_kafka_conf_get(configuration, "message.max.bytes", digits, &size);
    producer->message_bytes_max = strtoul(digits, NULL, 10) - FRAMING_BYTES; /* it is 1,000 at least */
    return SW_OK;
}

static sw_status start_client(sw_producer *producer, sw_error *error)
{
    char reason[4 * LOG_LINE_BYTES];
    rd_kafka_conf_t *configuration = rd_kafka_conf_dup(producer->configuration);
    producer->client = rd_kafka_new(RD_KAFKA_PRODUCER, configuration, reason, sizeof reason);
    if (producer->client)
        return SW_OK;
    rd_kafka_conf_destroy(configuration);
    char line[LOG_LINE_BYTES];
    return SW_FAIL(error, SW_ERR_MALFORMED, "cannot make a Kafka producer: %s", redact(producer, reason, line));
}

static void stop_client(sw_producer *producer)
{
    if (!producer->client)
        return;
    /* Repeated, since a message that was being retried can escape one purge. */
    while (rd_kafka_outq_len(producer->client) > 0) {
        (void)rd_kafka_purge(producer->client,
                             RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
        rd_kafka_poll(producer->client, 50);
    }
    rd_kafka_destroy(producer->client);
    producer->client = NULL;
}

sw_status sw_producer_create(const sw_forwarder_options *options, sw_delivery_report *report, void *context,
                             sw_producer **producer, sw_error *error)
{
    sw_producer *created = sw_alloc(1, sizeof *created);
    if (!created)
        return SW_FAIL_MEMORY(error);
    *created = (sw_producer){.report = report, .context = context, .log_lock = PTHREAD_MUTEX_INITIALIZER};
    sw_status status = configure(created, options, error);
    if (status == SW_OK)
        status = start_client(created, error);
    if (status == SW_OK)
        *producer = created;
    else
        sw_producer_destroy(created);
    return status;
}

void sw_producer_destroy(sw_producer *producer)
{
    if (!producer)
        return;
    stop_client(producer);
    rd_kafka_conf_destroy(producer->configuration);
    SW_VEC_FREE(&producer->properties);
    sw_arena_free(&producer->texts);
    sw_free(producer);
}

size_t sw_producer_message_bytes_max(const sw_producer *producer)
{
    return producer->message_bytes_max;
}

bool sw_producer_send(sw_producer *producer, sw_outbox_message message, void *handle)
{
    if (!producer->client)
        return false;
    const rd_kafka_vu_t fields[] = {
        {.vtype = RD_KAFKA_VTYPE_TOPIC, .u.cstr = producer->topic},
        {.vtype = RD_KAFKA_VTYPE_MSGFLAGS, .u.i = RD_KAFKA_MSG_F_COPY},
        {.vtype = RD_KAFKA_VTYPE_KEY, .u.mem = {.ptr = (void *)message.key.data, .size = message.key.size}},
        {.vtype = RD_KAFKA_VTYPE_VALUE, .u.mem = {.ptr = (void *)message.value.data, .size = message.value.size}},
        {.vtype = RD_KAFKA_VTYPE_OPAQUE, .u.ptr = handle},
    };
    rd_kafka_error_t *failure = rd_kafka_produceva(producer->client, fields, SW_COUNT(fields));
    if (!failure)
        return true;
    rd_kafka_resp_err_t code = rd_kafka_error_code(failure);
    rd_kafka_error_destroy(failure);
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        if (rd_kafka_outq_len(producer->client) > 0)
            return false;
        code = RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE; /* even for an empty queue */
    }
    producer->report(producer->context, handle, classify(code), rd_kafka_err2str(code));
    return true;
}

void sw_producer_poll(sw_producer *producer, int timeout_ms)
{
    if (producer->client) {
        rd_kafka_poll(producer->client, timeout_ms);
        rd_kafka_resp_err_t code = rd_kafka_fatal_error(producer->client, NULL, 0);
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
            return;
        char line[LOG_LINE_BYTES];
        (void)snprintf(line, sizeof line, "replacing the producer after a fatal error: %s", rd_kafka_err2str(code));
        log_line(producer, SW_LOG_WARN, line);
        stop_client(producer);
    }
    /* The cause may last, and each new producer connects at once. */
    (void)poll(NULL, 0, 500);
    sw_error error;
    if (start_client(producer, &error) != SW_OK)
        log_line(producer, SW_LOG_ERROR, error.detail);
}
