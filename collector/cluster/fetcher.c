#include "cluster/fetcher.h"

/* `queue_bytes` is for each partition. A queue takes several fetches to fill. */
static sw_status start_client(sw_fetch_client *self, const sw_cluster_site *site, size_t queue_bytes, sw_error *error)
{
    size_t queue_kilobytes = SW_MIN(SW_MAX(queue_bytes / 1024, 1024), 8192);
    sw_path queue = sw_path_make("%zu", queue_kilobytes);
    sw_path fetch = sw_path_make("%zu", queue_kilobytes / 4 * 1024);
    const sw_kafka_default defaults[] = {
        {"enable.auto.commit", "false"},
        {"enable.auto.offset.store", "false"},
        {"auto.offset.reset", "earliest"},
        {"queued.max.messages.kbytes", queue.text},
        {"max.partition.fetch.bytes", fetch.text},
        {"fetch.wait.max.ms", "100"},
        {0},
    };
    SW_TRY(sw_kafka_settings_init(&self->settings, &site->settings.kafka, defaults, NULL, error));
    /* With a group it would not read by offset. */
    rd_kafka_conf_set(self->settings.configuration, "group.id", NULL, NULL, 0);
    SW_TRY(sw_kafka_client_start(&self->settings, RD_KAFKA_CONSUMER, &self->client, error));
    self->topic = rd_kafka_topic_new(self->client, site->settings.upload_topic, NULL);
    return self->topic ? SW_OK : SW_FAIL(error, SW_ERR_IO, "cannot read the topic of uploads");
}

sw_status sw_fetcher_start(sw_fetcher *fetcher, const sw_cluster_site *site, sw_error *error)
{
    size_t share = sw_share_bytes(SW_SHARE_KAFKA_QUEUE);
    fetcher->ahead_bytes_max = share / 4;
    SW_TRY(start_client(&fetcher->usual, site, share / 2 / site->shard_count, error));
    return start_client(&fetcher->catching_up, site, share / 4 / SW_CATCHING_UP_MAX, error);
}

static void stop_client(sw_fetch_client *self)
{
    if (self->topic)
        rd_kafka_topic_destroy(self->topic);
    if (self->client)
        sw_kafka_client_stop(self->client);
    sw_kafka_settings_free(&self->settings);
}

void sw_fetcher_stop(sw_fetcher *fetcher)
{
    stop_client(&fetcher->usual);
    stop_client(&fetcher->catching_up);
}

void sw_fetcher_poll(sw_fetcher *fetcher)
{
    rd_kafka_poll(fetcher->usual.client, 0);
    rd_kafka_poll(fetcher->catching_up.client, 0);
}
