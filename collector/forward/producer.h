/* librdkafka's producer, and what its errors mean. Any thread may send, while one polls. */
#pragma once

#include "forward/kafka_settings.h"
#include "forward/outbox.h"

typedef struct sw_producer sw_producer;

typedef enum {
    SW_DELIVERY_DONE,
    SW_DELIVERY_FAILED,  /* it may have been stored, and may be if sent again */
    SW_DELIVERY_REFUSED, /* for the content or size of a message that travelled with it, or its own */
} sw_delivery;

/* Called once for each message that was queued, from sw_producer_poll or sw_producer_destroy. */
typedef void sw_delivery_report(void *context, void *message, sw_delivery delivery, const char *reason);

/* Uses the options' brokers, topic and properties. Neither the error nor the log ever shows a property's value. */
sw_status sw_producer_create(const sw_forwarder_options *options, sw_delivery_report *report, void *context,
                             sw_producer **producer, sw_error *error);

/* The same with other defaults, and with acks=all and idempotence whatever the properties say. */
sw_status sw_producer_create_durable(const sw_forwarder_options *options, const sw_kafka_default *defaults,
                                     sw_delivery_report *report, void *context, sw_producer **producer,
                                     sw_error *error);

/* What is still queued is reported as failed. */
void sw_producer_destroy(sw_producer *producer);

/* The most that a message's key and value may take together. */
size_t sw_producer_message_bytes_max(const sw_producer *producer);

/* Queues a copy, whose report will carry `handle`. False if the queue is full: poll, and try again. A message that
 * fails at once is reported before this returns. */
bool sw_producer_send(sw_producer *producer, sw_outbox_message message, void *handle);
bool sw_producer_send_to(sw_producer *producer, int32_t partition, sw_outbox_message message, void *handle);

/* Waits at most this long for reports. Replaces the producer if a fatal error has made it unusable. */
void sw_producer_poll(sw_producer *producer, int timeout_ms);
