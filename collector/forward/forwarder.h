/* Sends windowed aggregates of stored uploads to Kafka, on threads of its own. It never blocks or fails an upload. */
#pragma once

#include "store/store.h"

typedef struct sw_forwarder sw_forwarder;

typedef struct {
    const char *directory; /* its own, for the outbox and the cursor */
    const sw_files *files;
    const char *brokers;
    const char *topic;
    const char *const *properties; /* "NAME=VALUE", passed to librdkafka; they may hold secrets */
    size_t property_count;
    bool protobuf;             /* instead of JSON */
    int64_t window_ns;         /* whole seconds */
    const char *const *labels; /* those that messages keep besides `version`; "*" keeps all */
    size_t label_count;
    size_t top_functions; /* in each message, by each measure */
    uint64_t outbox_bytes_max;
    size_t siblings; /* how many other forwarders may share this process and its memory */
} sw_forwarder_options;

/* The store must outlive it, and must not have taken uploads since it was opened. The options are copied. One that is
 * wrong fails here; a broker that is down does not. */
sw_status sw_forwarder_start(const sw_forwarder_options *options, sw_store *store, sw_forwarder **forwarder,
                             sw_error *error);

/* Aggregates what is stored, tries for a few seconds to deliver it, and frees the forwarder. The rest is sent after
 * the next start. */
void sw_forwarder_stop(sw_forwarder *forwarder);

typedef struct {
    uint64_t uploads_waiting; /* stored, and not yet aggregated */
    uint64_t outbox_messages; /* aggregated, and not yet delivered */
    uint64_t outbox_bytes;
    /* These only rise. */
    uint64_t messages_delivered;
    uint64_t delivery_failures;
    uint64_t messages_refused; /* by the broker, for good, and set aside */
    uint64_t uploads_missed;   /* expired or unreadable before they were aggregated */
} sw_forwarder_stats;

sw_forwarder_stats sw_forwarder_get_stats(sw_forwarder *forwarder);
