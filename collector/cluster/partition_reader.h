/* Reads one partition of the topic of uploads, in order, for one thread.
 *
 * A librdkafka client has one size for the queues of all its partitions, and one for their fetches. A builder may have
 * every shard, so those of its usual client are small, and a partition that is far behind would wait for a round trip
 * after every few messages. A few such partitions at a time move to a second client, whose sizes are large.
 *
 * librdkafka also stops fetching a partition whose queue is full, and may not look at it again for a second. So a
 * reader empties its queue eagerly, into memory that all readers share and that goes to those that are behind. */
#pragma once

#include <sys/queue.h>

#include "cluster/fetcher.h"
#include "cluster/shard.h"

typedef struct {
    sw_fetcher *fetcher;
    const sw_fetch_client *source; /* one of the fetcher's; NULL if it could not be started there */
    int32_t partition;
    int64_t next_offset; /* to fetch */
    STAILQ_HEAD(, sw_record_copy) ahead;
    rd_kafka_message_t *uncopied; /* the one after those, for which there was no room */
    bool has_more;                /* by the last reply, unless the broker was prodded since */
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
