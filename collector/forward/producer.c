#include "forward/producer.h"

#include <poll.h>
#include <stdlib.h>

/* What Kafka's framing may add to a message that travels alone. */
#define FRAMING_BYTES 200

struct sw_producer {
    sw_kafka_settings settings;
    pthread_rwlock_t client_lock; /* write-locked to replace it */
    rd_kafka_t *client;           /* NULL while it cannot be replaced */
    const char *topic;
    size_t message_bytes_max;
    sw_delivery_report *report;
    void *context;
};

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
    const sw_producer *producer = ((sw_kafka_settings *)opaque)->owner;
    producer->report(producer->context, message->_private, classify(message->err), rd_kafka_err2str(message->err));
}

static void stop_client(rd_kafka_t *client)
{
    if (!client)
        return;
    /* Repeated, since a message that was being retried can escape one purge. */
    while (rd_kafka_outq_len(client) > 0) {
        (void)rd_kafka_purge(client,
                             RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
        rd_kafka_poll(client, 50);
    }
    sw_kafka_client_stop(client);
}

static sw_status start(sw_producer *producer, const sw_forwarder_options *options, const sw_kafka_default *defaults,
                       bool insists_on_replicas, sw_error *error)
{
    sw_kafka_settings *settings = &producer->settings;
    SW_TRY(sw_kafka_check_topic(options->topic, error));
    SW_TRY(sw_kafka_settings_init(settings, options, defaults, producer, error));
    rd_kafka_conf_set_dr_msg_cb(settings->configuration, on_delivery);
    if (insists_on_replicas) {
        SW_TRY(sw_kafka_settings_set(settings, "acks", "all", error));
        SW_TRY(sw_kafka_settings_set(settings, "enable.idempotence", "true", error));
    }
    if (!(producer->topic = (const char *)sw_arena_copy(&settings->texts, sw_text(options->topic)).data))
        return SW_FAIL_MEMORY(error);
    char digits[32] = "";
    size_t size = sizeof digits;
    (void)rd_kafka_conf_get(settings->configuration, "message.max.bytes", digits, &size);
    producer->message_bytes_max = strtoul(digits, NULL, 10) - FRAMING_BYTES; /* it is 1,000 at least */
    return sw_kafka_client_start(settings, RD_KAFKA_PRODUCER, &producer->client, error);
}

sw_status sw_producer_create_durable(const sw_forwarder_options *options, const sw_kafka_default *defaults,
                                     sw_delivery_report *report, void *context, sw_producer **producer, sw_error *error)
{
    static const sw_kafka_default for_aggregates[] = {
        {"enable.idempotence", "true"},
        {"queue.buffering.max.kbytes", "8192"},
        {"message.timeout.ms", "30000"},
        {"partitioner", "murmur2_random"}, /* as Java's clients do */
        {"compression.type", "gzip"},      /* the one codec that every consumer has */
        {0},
    };
    sw_producer *created = sw_alloc(1, sizeof *created);
    if (!created)
        return SW_FAIL_MEMORY(error);
    *created = (sw_producer){
        .report = report, .context = context, .client_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    sw_status status = start(created, options, defaults ? defaults : for_aggregates, defaults != NULL, error);
    if (status == SW_OK)
        *producer = created;
    else
        sw_producer_destroy(created);
    return status;
}

sw_status sw_producer_create(const sw_forwarder_options *options, sw_delivery_report *report, void *context,
                             sw_producer **producer, sw_error *error)
{
    return sw_producer_create_durable(options, NULL, report, context, producer, error);
}

void sw_producer_destroy(sw_producer *producer)
{
    if (!producer)
        return;
    stop_client(producer->client);
    sw_kafka_settings_free(&producer->settings);
    sw_free(producer);
}

size_t sw_producer_message_bytes_max(const sw_producer *producer)
{
    return producer->message_bytes_max;
}

static rd_kafka_resp_err_t enqueue(sw_producer *producer, int32_t partition, sw_outbox_message message, void *handle)
{
    if (!producer->client)
        return RD_KAFKA_RESP_ERR__QUEUE_FULL;
    const rd_kafka_vu_t fields[] = {
        {.vtype = RD_KAFKA_VTYPE_TOPIC, .u.cstr = producer->topic},
        {.vtype = RD_KAFKA_VTYPE_PARTITION, .u.i32 = partition},
        {.vtype = RD_KAFKA_VTYPE_MSGFLAGS, .u.i = RD_KAFKA_MSG_F_COPY},
        {.vtype = RD_KAFKA_VTYPE_KEY, .u.mem = {.ptr = (void *)message.key.data, .size = message.key.size}},
        {.vtype = RD_KAFKA_VTYPE_VALUE, .u.mem = {.ptr = (void *)message.value.data, .size = message.value.size}},
        {.vtype = RD_KAFKA_VTYPE_OPAQUE, .u.ptr = handle},
    };
    rd_kafka_error_t *failure = rd_kafka_produceva(producer->client, fields, SW_COUNT(fields));
    rd_kafka_resp_err_t code = rd_kafka_error_code(failure);
    rd_kafka_error_destroy(failure);
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && rd_kafka_outq_len(producer->client) == 0)
        return RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE; /* even for an empty queue */
    return code;
}

bool sw_producer_send_to(sw_producer *producer, int32_t partition, sw_outbox_message message, void *handle)
{
    pthread_rwlock_rdlock(&producer->client_lock);
    rd_kafka_resp_err_t code = enqueue(producer, partition, message, handle);
    pthread_rwlock_unlock(&producer->client_lock);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__QUEUE_FULL)
        producer->report(producer->context, handle, classify(code), rd_kafka_err2str(code));
    return code != RD_KAFKA_RESP_ERR__QUEUE_FULL;
}

bool sw_producer_send(sw_producer *producer, sw_outbox_message message, void *handle)
{
    return sw_producer_send_to(producer, RD_KAFKA_PARTITION_UA, message, handle);
}

static rd_kafka_t *replace_client(sw_producer *producer, rd_kafka_t *client)
{
    pthread_rwlock_wrlock(&producer->client_lock);
    rd_kafka_t *replaced = producer->client;
    producer->client = client;
    pthread_rwlock_unlock(&producer->client_lock);
    return replaced;
}

void sw_producer_poll(sw_producer *producer, int timeout_ms)
{
    sw_error error;
    if (producer->client) {
        rd_kafka_poll(producer->client, timeout_ms);
        rd_kafka_resp_err_t code = rd_kafka_fatal_error(producer->client, NULL, 0);
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
            return;
        sw_error_set(&error, "replacing the producer after a fatal error: %s", rd_kafka_err2str(code));
        sw_kafka_log(&producer->settings, SW_LOG_WARN, error.detail);
        stop_client(replace_client(producer, NULL));
    }
    /* The cause may last, and each new producer connects at once. */
    (void)poll(NULL, 0, 500);
    rd_kafka_t *client = NULL;
    if (sw_kafka_client_start(&producer->settings, RD_KAFKA_PRODUCER, &client, &error) != SW_OK)
        sw_kafka_log(&producer->settings, SW_LOG_ERROR, error.detail);
    replace_client(producer, client);
}
