/* The thread that delivers the outbox to Kafka, one batch at a time, and polls for the reports. */
#pragma once

#include "forward/forwarder.h"
#include "forward/outbox.h"

typedef struct sw_sender sw_sender;

/* The outbox must outlive it. */
sw_status sw_sender_start(const sw_forwarder_options *options, sw_outbox *outbox, sw_sender **sender, sw_error *error);

/* Goes on until the outbox is empty or `grace_ns` have passed, and frees the sender. */
void sw_sender_stop(sw_sender *sender, int64_t grace_ns);

/* The most that a message's key and value may take together. */
size_t sw_sender_message_bytes_max(const sw_sender *sender);

/* Fills in the counts of deliveries, failures and refusals. Any thread may call it. */
void sw_sender_get_stats(sw_sender *sender, sw_forwarder_stats *stats);
