/* The ways of sending events to one receiver. A channel belongs to one thread. */
#pragma once

#include "watch/findings/queue.h"
#include "watch/notify/routes.h"

#define SW_SEND_TIMEOUT (10 * SW_SECOND)

/* Set the first two; the rest starts zeroed. */
typedef struct {
    const sw_notify_route *route;
    const atomic_bool *stopping; /* ends a send early */
    int64_t retry_after_ns;      /* what the receiver last asked for, or 0 */
    void *connection;
    struct sw_kafka_channel *kafka;
} sw_notify_channel;

/* Sends events whose links are absolute. SW_ERR_MALFORMED if the receiver will never take them; after any other failure
 * it may have. No error quotes the route or the receiver's reply. */
typedef sw_status sw_event_sender(sw_notify_channel *channel, const char *tenant, const sw_finding_event *events,
                                  size_t count, sw_error *error);

sw_event_sender sw_webhook_send; /* one at a time */
sw_event_sender sw_alertmanager_send;
sw_event_sender sw_kafka_send_events; /* one at a time */

/* POSTs JSON. `headers` end with NULL. */
sw_status sw_channel_post(sw_notify_channel *channel, sw_buffer *body, const char *const *headers, sw_error *error);

void sw_channel_close_http(sw_notify_channel *channel);
void sw_channel_close_kafka(sw_notify_channel *channel);

/* The same whenever that event is sent, to anyone. Returns `out`. */
static inline const char *sw_event_id(const char *tenant, const sw_finding_event *event,
                                      char out[SW_IDENTITY_TEXT_SIZE])
{
    sw_identity id = sw_identity_add(sw_identity_add((sw_identity){0}, sw_text(tenant)), sw_text(event->finding.id));
    return sw_identity_format(
        sw_identity_add_number(sw_identity_add_number(id, event->finding.found_ns), event->number), out);
}

static inline const char *sw_event_name(const sw_finding_event *event)
{
    return sw_event_is_opened(event) ? "opened" : "closed";
}
