/* The Kafka clients and the memory that a builder's readers share. partition_reader.h says why there are two. */
#pragma once

#include <stdatomic.h>

#include "cluster/settings.h"
#include "forward/kafka_settings.h"

#define SW_CATCHING_UP_MAX 4

typedef struct {
    sw_kafka_settings settings;
    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
} sw_fetch_client;

typedef struct {
    sw_fetch_client usual;
    sw_fetch_client catching_up;
    atomic_size_t catching_up_count; /* of partitions */
    atomic_size_t ahead_bytes;
    size_t ahead_bytes_max;
} sw_fetcher;

/* Takes a zeroed one, which must not move, and must be stopped whatever the result. */
sw_status sw_fetcher_start(sw_fetcher *fetcher, const sw_cluster_site *site, sw_error *error);
void sw_fetcher_stop(sw_fetcher *fetcher);

/* Serves the clients' logs and errors, without waiting. */
void sw_fetcher_poll(sw_fetcher *fetcher);
