#include "cluster/partition_reader.h"

#include "base/clock.h"

#define FETCH_WAIT_MS 100
#define PROD_AFTER_MS 20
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
    record_copy *copy = self->fetcher->ahead_bytes + size <= sw_fetch_bytes_max() ? sw_alloc(1, size) : NULL;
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

/* If the last reply said that there is more, librdkafka may be asleep over a queue that was full. Any request to the
 * leader wakes it. But the queue may fill during that request, so a fetch that is on its way first gets some time. */
static rd_kafka_message_t *wait_for_message(sw_partition_reader *self)
{
    const sw_fetcher *fetcher = self->fetcher;
    int64_t first = 0;
    int64_t end = 0;
    rd_kafka_get_watermark_offsets(fetcher->client, rd_kafka_topic_name(fetcher->topic), self->partition, &first, &end);
    if (self->fetched_until && self->fetched_until < end) {
        rd_kafka_message_t *message = rd_kafka_consume(fetcher->topic, self->partition, PROD_AFTER_MS);
        if (message)
            return message;
        sw_partition_reader_ask_range(self, &first, &end);
    }
    self->fetched_until = 0;
    return rd_kafka_consume(fetcher->topic, self->partition, FETCH_WAIT_MS);
}

static sw_status read_ahead(sw_partition_reader *self, sw_error *error)
{
    while (!self->uncopied || copy_ahead(self)) {
        rd_kafka_message_t *message = rd_kafka_consume(self->fetcher->topic, self->partition, 0);
        if (!message && STAILQ_EMPTY(&self->ahead))
            message = wait_for_message(self);
        if (!message)
            break;
        rd_kafka_resp_err_t code = message->err;
        if (code) {
            rd_kafka_message_destroy(message);
            return code == RD_KAFKA_RESP_ERR__PARTITION_EOF
                       ? SW_OK
                       : SW_FAIL(error, SW_ERR_IO, "cannot read the topic %s: %s",
                                 rd_kafka_topic_name(self->fetcher->topic), rd_kafka_err2str(code));
        }
        self->uncopied = message;
        self->fetched_until = message->offset + 1;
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
    *reader = (sw_partition_reader){.fetcher = fetcher, .partition = (int32_t)partition};
    STAILQ_INIT(&reader->ahead);
    return rd_kafka_consume_start(fetcher->topic, reader->partition, offset) == 0
               ? SW_OK
               : SW_FAIL(error, SW_ERR_IO, "cannot read its partition: %s", rd_kafka_err2str(rd_kafka_last_error()));
}

void sw_partition_reader_stop(sw_partition_reader *reader)
{
    while (!STAILQ_EMPTY(&reader->ahead) || reader->uncopied)
        sw_partition_reader_pass(reader);
    rd_kafka_consume_stop(reader->fetcher->topic, reader->partition);
}

bool sw_partition_reader_ask_range(const sw_partition_reader *reader, int64_t *first, int64_t *end)
{
    return rd_kafka_query_watermark_offsets(reader->fetcher->client, rd_kafka_topic_name(reader->fetcher->topic),
                                            reader->partition, first, end, ASK_WAIT_MS) == RD_KAFKA_RESP_ERR_NO_ERROR;
}

bool sw_partition_reader_ask_first_after(const sw_partition_reader *reader, int64_t written_ns, int64_t *offset)
{
    rd_kafka_topic_partition_list_t *asked = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(asked, rd_kafka_topic_name(reader->fetcher->topic), reader->partition)->offset =
        written_ns / SW_MILLISECOND + 1;
    bool answered =
        rd_kafka_offsets_for_times(reader->fetcher->client, asked, ASK_WAIT_MS) == 0 && !asked->elems[0].err;
    *offset = asked->elems[0].offset < 0 ? INT64_MAX : asked->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(asked);
    return answered;
}
