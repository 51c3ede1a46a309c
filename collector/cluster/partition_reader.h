/* Reads one partition of the topic of uploads, in order, for one thread.
 *
 * librdkafka stops fetching a partition whose queue is full, and may not look at it again for a second. Its queues
 * must be small, as all have one size and a builder may have every shard. So a reader empties its queue eagerly, into
 * memory that all readers share and that goes to those that are behind. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "cluster/shard.h"

/* Of SW_SHARE_KAFKA_QUEUE, for all partitions together: once inside librdkafka, and once for reading ahead. */
static inline size_t sw_fetch_bytes_max(void)
{
    return sw_share_bytes(SW_SHARE_KAFKA_QUEUE) / 2;
}

/* What the readers of a builder share. */
typedef struct {
    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
    atomic_size_t ahead_bytes;
} sw_fetcher;

typedef struct {
    sw_fetcher *fetcher;
    int32_t partition;
    STAILQ_HEAD(, sw_record_copy) ahead;
    rd_kafka_message_t *uncopied; /* the one after those, for which there was no room */
    int64_t fetched_until;        /* the offset after the last that came; 0 once the broker was prodded for it */
} sw_partition_reader;

/* It must not move until it is stopped. */
sw_status sw_partition_reader_start(sw_partition_reader *reader, sw_fetcher *fetcher, size_t partition, int64_t offset,
                                    sw_error *error);
void sw_partition_reader_stop(sw_partition_reader *reader);

/* The next record, which is valid until the next call, and stays the next until it is passed. SW_ERR_NOT_FOUND if none
 * came within a moment, and SW_ERR_IO for what the broker refused. */
sw_status sw_partition_reader_peek(sw_partition_reader *reader, sw_kafka_record *record, sw_error *error);
void sw_partition_reader_pass(sw_partition_reader *reader);

/* These ask the partition's leader, and are false if it does not answer. The second gives the first offset whose
 * record was written after that time, or INT64_MAX. */
bool sw_partition_reader_ask_range(const sw_partition_reader *reader, int64_t *first, int64_t *end);
bool sw_partition_reader_ask_first_after(const sw_partition_reader *reader, int64_t written_ns, int64_t *offset);
