#include "cluster/partition_reader.h"

#include <inttypes.h>

#include "base/clock.h"

#define FETCH_WAIT_MS 100
#define PROD_AFTER_MS 20
#define FAR_BEHIND_MESSAGES 1000
#define ASK_WAIT_MS 2000

typedef struct sw_record_copy {
    STAILQ_ENTRY(sw_record_copy) link;
    sw_kafka_record record;
    uint8_t bytes[];
} record_copy;

static sw_kafka_record record_of(const rd_kafka_message_t *message)
{
    int64_t written_ms = SW_MIN(SW_MAX(rd_kafka_message_timestamp(message, NULL), 0), SW_START_MAX / SW_MILLISECOND);
    return (sw_kafka_record){message->offset, written_ms * SW_MILLISECOND, sw_slice_of(message->payload, message->len)};
}

/* A message that was kept would keep the whole reply that it came in, with the other partitions' messages. */
static bool copy_ahead(sw_partition_reader *self)
{
    sw_kafka_record record = record_of(self->uncopied);
    size_t size = sizeof(record_copy) + record.bytes.size;
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_REQUEST);
    record_copy *copy = self->fetcher->ahead_bytes + size <= self->fetcher->ahead_bytes_max ? sw_alloc(1, size) : NULL;
    if (!copy)
        return false;
    if (record.bytes.size)
        memcpy(copy->bytes, record.bytes.data, record.bytes.size);
    copy->record = record;
    copy->record.bytes.data = copy->bytes;
    STAILQ_INSERT_TAIL(&self->ahead, copy, link);
    self->fetcher->ahead_bytes += size;
    rd_kafka_message_destroy(self->uncopied);
    self->uncopied = NULL;
    return true;
}

static const char *topic_name(const sw_partition_reader *self)
{
    return rd_kafka_topic_name(self->fetcher->usual.topic);
}

static bool ask_range(const sw_partition_reader *self, const sw_fetch_client *through, int64_t *first, int64_t *end)
{
    return rd_kafka_query_watermark_offsets(through->client, topic_name(self), self->partition, first, end,
                                            ASK_WAIT_MS) == RD_KAFKA_RESP_ERR_NO_ERROR;
}

static void leave_source(sw_partition_reader *self)
{
    if (self->source)
        rd_kafka_consume_stop(self->source->topic, self->partition);
    if (self->source == &self->fetcher->catching_up)
        self->fetcher->catching_up_count--;
    self->source = NULL;
    self->has_more = false;
}

/* A place among those that catch up must have been taken. */
static sw_status move_to(sw_partition_reader *self, const sw_fetch_client *source, sw_error *error)
{
    leave_source(self);
    self->source = source;
    if (rd_kafka_consume_start(source->topic, self->partition, self->next_offset) == 0)
        return SW_OK;
    sw_status status =
        SW_FAIL(error, SW_ERR_IO, "cannot read its partition: %s", rd_kafka_err2str(rd_kafka_last_error()));
    leave_source(self);
    return status;
}

static bool take_place(sw_fetcher *fetcher)
{
    size_t count = fetcher->catching_up_count;
    return count < SW_CATCHING_UP_MAX && atomic_compare_exchange_strong(&fetcher->catching_up_count, &count, count + 1);
}

/* After each message, whose reply also said where the partition ends. */
static sw_status choose_source(sw_partition_reader *self, sw_error *error)
{
    sw_fetcher *fetcher = self->fetcher;
    int64_t end = 0;
    rd_kafka_get_watermark_offsets(self->source->client, topic_name(self), self->partition, &(int64_t){0}, &end);
    self->has_more = self->next_offset < end;
    if (self->source == &fetcher->catching_up)
        return self->has_more ? SW_OK : move_to(self, &fetcher->usual, error);
    if (end - self->next_offset < FAR_BEHIND_MESSAGES || !take_place(fetcher))
        return SW_OK;
    sw_log(SW_LOG_DEBUG, "shard %" PRId32 " catches up with %" PRId64 " messages", self->partition,
           end - self->next_offset);
    return move_to(self, &fetcher->catching_up, error);
}

/* If there is more, librdkafka may be asleep over a queue that was full. Any request to the leader wakes it. But the
 * queue may fill during that request, so a fetch that is on its way first gets some time. */
static rd_kafka_message_t *wait_for_message(sw_partition_reader *self)
{
    if (self->has_more) {
        rd_kafka_message_t *message = rd_kafka_consume(self->source->topic, self->partition, PROD_AFTER_MS);
        if (message)
            return message;
        ask_range(self, self->source, &(int64_t){0}, &(int64_t){0});
    }
    self->has_more = false;
    return rd_kafka_consume(self->source->topic, self->partition, FETCH_WAIT_MS);
}

static sw_status read_ahead(sw_partition_reader *self, sw_error *error)
{
    if (!self->source)
        SW_TRY(move_to(self, &self->fetcher->usual, error));
    while (!self->uncopied || copy_ahead(self)) {
        rd_kafka_message_t *message = rd_kafka_consume(self->source->topic, self->partition, 0);
        if (!message && STAILQ_EMPTY(&self->ahead))
            message = wait_for_message(self);
        if (!message)
            break;
        rd_kafka_resp_err_t code = message->err;
        if (code) {
            rd_kafka_message_destroy(message);
            return code == RD_KAFKA_RESP_ERR__PARTITION_EOF ? SW_OK
                                                            : SW_FAIL(error, SW_ERR_IO, "cannot read the topic %s: %s",
                                                                      topic_name(self), rd_kafka_err2str(code));
        }
        self->uncopied = message;
        self->next_offset = message->offset + 1;
        SW_TRY(choose_source(self, error));
    }
    return SW_OK;
}

sw_status sw_partition_reader_peek(sw_partition_reader *reader, sw_kafka_record *record, sw_error *error)
{
    SW_TRY(read_ahead(reader, error));
    const record_copy *first = STAILQ_FIRST(&reader->ahead);
    if (!first && !reader->uncopied)
        return SW_ERR_NOT_FOUND;
    *record = first ? first->record : record_of(reader->uncopied);
    return SW_OK;
}

void sw_partition_reader_pass(sw_partition_reader *reader)
{
    record_copy *first = STAILQ_FIRST(&reader->ahead);
    if (first) {
        STAILQ_REMOVE_HEAD(&reader->ahead, link);
        reader->fetcher->ahead_bytes -= sizeof *first + first->record.bytes.size;
        sw_free(first);
    } else {
        rd_kafka_message_destroy(reader->uncopied);
        reader->uncopied = NULL;
    }
}

sw_status sw_partition_reader_start(sw_partition_reader *reader, sw_fetcher *fetcher, size_t partition, int64_t offset,
                                    sw_error *error)
{
    *reader = (sw_partition_reader){.fetcher = fetcher, .partition = (int32_t)partition, .next_offset = offset};
    STAILQ_INIT(&reader->ahead);
    return move_to(reader, &fetcher->usual, error);
}

void sw_partition_reader_stop(sw_partition_reader *reader)
{
    while (!STAILQ_EMPTY(&reader->ahead) || reader->uncopied)
        sw_partition_reader_pass(reader);
    leave_source(reader);
}

bool sw_partition_reader_ask_range(const sw_partition_reader *reader, int64_t *first, int64_t *end)
{
    return ask_range(reader, &reader->fetcher->usual, first, end);
}

bool sw_partition_reader_ask_first_after(const sw_partition_reader *reader, int64_t written_ns, int64_t *offset)
{
    rd_kafka_topic_partition_list_t *asked = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(asked, topic_name(reader), reader->partition)->offset =
        written_ns / SW_MILLISECOND + 1;
    bool answered =
        rd_kafka_offsets_for_times(reader->fetcher->usual.client, asked, ASK_WAIT_MS) == 0 && !asked->elems[0].err;
    *offset = asked->elems[0].offset < 0 ? INT64_MAX : asked->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(asked);
    return answered;
}
