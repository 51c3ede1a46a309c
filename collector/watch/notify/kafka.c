/* The kind `findings` in the topic of aggregates. Its producer is made for the first event. */
#include <assert.h>

#include "base/clock.h"
#include "forward/encoding.h"
#include "forward/producer.h"
#include "model/labels.h"
#include "model/limits.h"
#include "watch/notify/channel.h"

#define POLL_MS 100

struct sw_kafka_channel {
    sw_producer *producer;
    bool is_awaited;
    sw_delivery delivery;
    sw_error reason;
};

static void note_delivery(void *context, void *message, sw_delivery delivery, const char *reason)
{
    (void)message;
    struct sw_kafka_channel *kafka = context;
    kafka->is_awaited = false;
    kafka->delivery = delivery;
    sw_error_set(&kafka->reason, "%s", reason ? reason : "");
}

static void describe_labels(const sw_finding_record *finding, sw_draft *draft)
{
    sw_aggregate *message = &draft->message;
    message->labels = (Stackwell__V1__Aggregate__LabelsEntry **)sw_draft_list(
        draft, &stackwell__v1__aggregate__labels_entry__descriptor, SW_LABELS_MAX);
    sw_label label;
    for (sw_cursor at = sw_cursor_over(sw_slice_of(finding->labels.data, finding->labels.len));
         message->labels && message->n_labels < SW_LABELS_MAX && sw_labels_next(&at, &label);) {
        if (sw_slice_is(label.name, SW_SERVICE_LABEL))
            continue;
        message->labels[message->n_labels]->key = sw_draft_text(draft, label.name);
        message->labels[message->n_labels++]->value = sw_draft_text(draft, label.value);
    }
}

static void describe(const sw_finding_event *event, sw_draft *draft)
{
    const sw_finding_record *kept = &event->finding;
    draft->message.service_name = kept->service;
    draft->message.window_start = kept->last_event_ns / SW_SECOND;
    draft->message.window_seconds = 1;
    describe_labels(kept, draft);
    Stackwell__V1__Aggregate__Findings *body = sw_draft_body(draft, "findings");
    Stackwell__V1__Aggregate__Findings__Finding *finding =
        sw_draft_part(draft, &stackwell__v1__aggregate__findings__finding__descriptor);
    Stackwell__V1__Aggregate__Findings__Finding__Cost *cost =
        sw_draft_part(draft, &stackwell__v1__aggregate__findings__finding__cost__descriptor);
    if (!body || !finding || !cost)
        return;
    body->event = (char *)sw_event_name(event);
    body->finding = finding;
    finding->id = kept->id;
    finding->kind = (char *)sw_finding_kind_names[kept->kind];
    finding->state = (char *)sw_finding_state_names[sw_finding_get_state(kept)];
    finding->service_name = kept->service;
    finding->title = kept->title;
    finding->function = kept->function;
    finding->link = kept->link;
    finding->since_ns = kept->since_ns;
    finding->seen_ns = kept->seen_ns;
    finding->over_ns = kept->over_ns;
    finding->cost = cost;
    cost->cores = kept->cores;
    cost->bytes = kept->bytes;
    cost->bytes_per_second = kept->bytes_per_second;
    cost->count = kept->count;
}

static sw_status deliver(sw_notify_channel *channel, sw_outbox_message message, sw_error *error)
{
    channel->kafka = channel->kafka ? channel->kafka : sw_alloc(1, sizeof *channel->kafka);
    struct sw_kafka_channel *kafka = channel->kafka;
    if (!kafka)
        return SW_FAIL_MEMORY(error);
    if (!kafka->producer && sw_producer_create(channel->route->kafka, note_delivery, kafka, &kafka->producer, error))
        return SW_ERR_IO;
    kafka->is_awaited = true;
    bool is_queued = sw_producer_send(kafka->producer, message, kafka);
    int64_t deadline_ns = sw_clock_monotonic() + SW_SEND_TIMEOUT;
    while (is_queued && kafka->is_awaited && !*channel->stopping && sw_clock_monotonic() < deadline_ns)
        sw_producer_poll(kafka->producer, POLL_MS);
    if (kafka->is_awaited) {
        /* Its late report must not be taken for the next message's. */
        sw_channel_close_kafka(channel);
        return SW_FAIL(error, SW_ERR_IO, "the broker did not confirm it in time");
    }
    *error = kafka->reason;
    return kafka->delivery == SW_DELIVERY_DONE      ? SW_OK
           : kafka->delivery == SW_DELIVERY_REFUSED ? SW_ERR_MALFORMED
                                                    : SW_ERR_IO;
}

sw_status sw_kafka_send_events(sw_notify_channel *channel, const char *tenant, const sw_finding_event *events,
                               size_t count, sw_error *error)
{
    assert(count == 1);
    char id[SW_IDENTITY_TEXT_SIZE];
    sw_draft draft = {.message = STACKWELL__V1__AGGREGATE__INIT};
    draft.message.id = (char *)sw_event_id(tenant, events, id);
    draft.message.tenant = (char *)tenant;
    describe(events, &draft);
    sw_buffer key = {0};
    sw_buffer value = {0};
    sw_buffer_printf(&key, "%s/%s", tenant, events->finding.service);
    if (!draft.failed)
        (channel->route->kafka->protobuf ? sw_aggregate_write_protobuf : sw_aggregate_write_json)(&draft.message,
                                                                                                  &value);
    sw_status status =
        draft.failed || key.failed || value.failed
            ? SW_FAIL_MEMORY(error)
            : deliver(channel, (sw_outbox_message){sw_buffer_slice(&key), sw_buffer_slice(&value)}, error);
    sw_buffer_free(&key);
    sw_buffer_free(&value);
    sw_arena_free(&draft.arena);
    return status;
}

void sw_channel_close_kafka(sw_notify_channel *channel)
{
    if (channel->kafka && channel->kafka->producer)
        sw_producer_destroy(channel->kafka->producer);
    sw_free(channel->kafka);
    channel->kafka = NULL;
}
