#include "cluster/dispatcher.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "cluster/message.h"
#include "cluster/placement.h"
#include "cluster/service_census.h"
#include "forward/producer.h"
#include "store/mirror.h"
#include "store/waiter.h"

struct sw_dispatcher {
    sw_sink sink; /* first, so that its calls find the dispatcher */
    const sw_cluster_site *site;
    sw_placement *placement;
    sw_dictionary_maker *dictionaries;
    sw_producer *producer;
    _Atomic uint64_t topic_bytes;
    pthread_t poller;
    bool polling;
    atomic_bool stopping;
};

typedef struct {
    sw_upload_done *done;
    void *context;
    size_t bytes; /* that librdkafka holds for it */
    int64_t readable_until_ns;
} delivery;

sw_path sw_spill_key(sw_identity spilled)
{
    char name[SW_IDENTITY_TEXT_SIZE];
    return sw_path_make(SW_SPILL_FOLDER "%s", sw_identity_format(spilled, name));
}

static void conclude(delivery *sent, const sw_upload_outcome *outcome)
{
    sw_memory_count_foreign(-(ptrdiff_t)sent->bytes);
    sent->done(sent->context, outcome);
    sw_free(sent);
}

/* No failure is the upload's own fault, and one that timed out may have been stored: its retry then counts once. */
static void on_delivery(void *context, void *message, sw_delivery result, const char *reason)
{
    sw_dispatcher *self = context;
    const delivery *sent = message;
    sw_upload_outcome outcome = {0};
    self->topic_bytes += result == SW_DELIVERY_DONE ? sent->bytes : 0;
    if (result == SW_DELIVERY_DONE && sw_clock_now() > sent->readable_until_ns)
        outcome.status =
            SW_FAIL(&outcome.error, SW_ERR_BUSY, "Kafka confirmed the upload after its dictionary expired");
    else if (result != SW_DELIVERY_DONE)
        outcome.status =
            SW_FAIL(&outcome.error, SW_ERR_BUSY, "Kafka did not confirm the upload: %s%s", reason,
                    result == SW_DELIVERY_REFUSED ? "; give --kafka-property message.max.bytes the topic's limit" : "");
    conclude(message, &outcome);
}

/* Replaces a message that Kafka would refuse with a reference to it. */
static sw_status spill(sw_dispatcher *self, sw_slice key, sw_buffer *message, sw_error *error)
{
    if (!message->failed && key.size + message->size > sw_producer_message_bytes_max(self->producer)) {
        sw_identity name = sw_identity_random();
        SW_TRY(sw_bucket_put(self->site->bucket, sw_spill_key(name).text, sw_buffer_slice(message), error));
        sw_buffer_free(message);
        sw_message_write_reference(name, message);
    }
    return message->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

/* Frees the message. The key is for people who read the topic: it does not choose the partition. */
static void send_message(sw_dispatcher *self, size_t shard, sw_slice service, sw_buffer *message,
                         int64_t readable_until_ns, sw_upload_done *done, void *context)
{
    sw_slice key = sw_slice_of(service.data, SW_MIN(service.size, 200));
    sw_upload_outcome outcome = {0};
    outcome.status = spill(self, key, message, &outcome.error);
    delivery *sent = outcome.status == SW_OK ? sw_alloc(1, sizeof *sent) : NULL;
    if (sent) {
        *sent = (delivery){done, context, message->size, readable_until_ns};
        sw_memory_count_foreign((ptrdiff_t)sent->bytes);
        if (!sw_producer_send_to(self->producer, (int32_t)shard, (sw_outbox_message){key, sw_buffer_slice(message)},
                                 sent)) {
            outcome.status =
                SW_FAIL(&outcome.error, SW_ERR_BUSY,
                        "the uploads that wait for Kafka have reached the limit, an eighth of --max-memory");
            conclude(sent, &outcome);
        }
    } else {
        if (outcome.status == SW_OK)
            outcome.status = SW_FAIL_MEMORY(&outcome.error);
        done(context, &outcome);
    }
    sw_buffer_free(message);
}

static sw_status admits(sw_sink *sink, sw_recording *const *recordings, size_t count, sw_error *error)
{
    return sw_service_census_admits(((sw_dispatcher *)sink)->site->census, recordings, count, error);
}

static void apply(sw_sink *sink, sw_recording *recording, bool more_coming, sw_upload_done *done, void *context)
{
    (void)more_coming;
    sw_dispatcher *dispatcher = (sw_dispatcher *)sink;
    sw_upload_outcome outcome = {0};
    size_t shard = 0;
    if (!recording->holds_nothing && !recording->admitted)
        outcome.status = admits(sink, &recording, 1, &outcome.error);
    if (!recording->holds_nothing && outcome.status == SW_OK)
        outcome.status = sw_placement_find(dispatcher->placement, recording, &shard, &outcome.error);
    if (recording->holds_nothing || outcome.status != SW_OK) {
        done(context, &outcome);
        return;
    }
    sw_buffer message = {0};
    int64_t readable_until_ns = sw_dictionary_maker_write(dispatcher->dictionaries, shard, recording, &message);
    send_message(dispatcher, shard, recording->service, &message, readable_until_ns, done, context);
}

static sw_status delete_uploads(sw_sink *sink, sw_slice tenant, sw_slice service, const sw_upload *uploads,
                                size_t count, sw_error *error)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t shard = sw_shard_of_number(uploads[first].number);
        while (end < count && sw_shard_of_number(uploads[end].number) == shard)
            end++;
        sw_buffer message = {0};
        sw_message_write_deletion(tenant, service, uploads + first, end - first, &message);
        sw_waiter waiter;
        sw_waiter_init(&waiter);
        send_message((sw_dispatcher *)sink, shard, service, &message, INT64_MAX, sw_waiter_wake, &waiter);
        sw_upload_outcome outcome = sw_waiter_wait(&waiter);
        *error = outcome.error;
        SW_TRY(outcome.status);
    }
    return SW_OK;
}

static void *poll_reports(void *context)
{
    sw_dispatcher *self = context;
    while (!self->stopping)
        sw_producer_poll(self->producer, 200);
    return NULL;
}

static sw_status start(sw_dispatcher *self, sw_error *error)
{
    const sw_cluster_settings *settings = &self->site->settings;
    char queue_kilobytes[24];
    snprintf(queue_kilobytes, sizeof queue_kilobytes, "%zu", SW_MAX(sw_share_bytes(SW_SHARE_KAFKA_QUEUE) / 1024, 2048));
    const sw_kafka_default defaults[] = {
        {"compression.type", "none"}, /* messages are compressed already */
        {"linger.ms", "2"},
        {"message.timeout.ms", "10000"}, /* well within a client's patience */
        {"queue.buffering.max.kbytes", queue_kilobytes},
        {"allow.auto.create.topics", "false"},
        {0},
    };
    sw_forwarder_options options = settings->kafka;
    options.topic = settings->upload_topic;
    SW_TRY(sw_placement_create(self->site, &self->placement, error));
    SW_TRY(sw_dictionary_maker_start(self->site->bucket, &self->dictionaries, error));
    SW_TRY(sw_producer_create_durable(&options, defaults, on_delivery, self, &self->producer, error));
    self->polling = pthread_create(&self->poller, NULL, poll_reports, self) == 0;
    return self->polling ? SW_OK : SW_FAIL(error, SW_ERR_BUSY, "cannot start the thread that hears from Kafka");
}

sw_status sw_dispatcher_start(const sw_cluster_site *site, sw_dispatcher **started, sw_error *error)
{
    sw_dispatcher *self = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (sw_dispatcher){.sink = {.apply = apply, .delete_uploads = delete_uploads, .admits = admits}, .site = site};
    sw_status status = start(self, error);
    if (status == SW_OK)
        *started = self;
    else
        sw_dispatcher_stop(self);
    return status;
}

sw_sink *sw_dispatcher_sink(sw_dispatcher *dispatcher)
{
    return &dispatcher->sink;
}

void sw_dispatcher_make_room(sw_dispatcher *dispatcher)
{
    sw_dictionary_maker_pause(dispatcher->dictionaries);
}

sw_dispatcher_stats sw_dispatcher_get_stats(sw_dispatcher *dispatcher)
{
    return (sw_dispatcher_stats){dispatcher->topic_bytes, sw_dictionary_maker_get_stats(dispatcher->dictionaries)};
}

void sw_dispatcher_stop(sw_dispatcher *dispatcher)
{
    if (!dispatcher)
        return;
    dispatcher->stopping = true;
    if (dispatcher->polling)
        pthread_join(dispatcher->poller, NULL);
    sw_producer_destroy(dispatcher->producer);
    sw_dictionary_maker_stop(dispatcher->dictionaries);
    sw_placement_destroy(dispatcher->placement);
    sw_free(dispatcher);
}
