#include "cluster/scrape_group.h"

#include "base/files.h"
#include "forward/kafka_settings.h"

#define POLL_MS 200

struct sw_scrape_group {
    sw_scraper *scraper;
    size_t shard_count;
    sw_kafka_settings settings;
    rd_kafka_t *member;
    pthread_t thread;
    bool has_thread;
    atomic_bool stopping;
    bool owned[SW_SHARDS_MAX];
    bool is_news; /* the scraper has not yet taken `owned` */
};

/* A rebalance takes every partition away and then gives most back, so scraping goes on through it. */
static void on_rebalance(rd_kafka_t *member, rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t *partitions,
                         void *settings)
{
    sw_scrape_group *self = ((sw_kafka_settings *)settings)->owner;
    bool assigns = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS && !self->stopping;
    if (assigns || rd_kafka_assignment_lost(member)) {
        memset(self->owned, 0, sizeof self->owned);
        for (int i = 0; assigns && i < partitions->cnt; i++) {
            if ((size_t)partitions->elems[i].partition < self->shard_count)
                self->owned[partitions->elems[i].partition] = true;
        }
        self->is_news = true;
        sw_log(SW_LOG_INFO, "scraping %d of %zu parts of the discovered targets", assigns ? partitions->cnt : 0,
               self->shard_count);
    }
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_new(0);
    rd_kafka_assign(member, assigns ? none : NULL);
    rd_kafka_topic_partition_list_destroy(none);
}

static void *run(void *context)
{
    sw_scrape_group *self = context;
    while (!self->stopping) {
        rd_kafka_message_t *problem = rd_kafka_consumer_poll(self->member, POLL_MS);
        if (problem) {
            sw_kafka_log(&self->settings, SW_LOG_WARN, rd_kafka_message_errstr(problem));
            rd_kafka_message_destroy(problem);
        }
        if (self->is_news)
            self->is_news = !sw_scraper_take_share(self->scraper, self->owned, self->shard_count);
    }
    return NULL;
}

sw_status sw_scrape_group_join(const sw_cluster *cluster, sw_scraper *scraper, sw_scrape_group **joined,
                               sw_error *error)
{
    sw_scrape_group *self = *joined = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    self->scraper = scraper;
    self->shard_count = sw_cluster_shard_count(cluster);
    const sw_cluster_settings *settings = sw_cluster_get_settings(cluster);
    char sources[SW_IDENTITY_TEXT_SIZE];
    sw_path name = sw_path_make("%s.scrapers.%.16s", settings->upload_topic,
                                sw_identity_format(sw_scraper_discovery_identity(scraper), sources));
    const sw_kafka_default defaults[] = {
        {"session.timeout.ms", "10000"},
        {"heartbeat.interval.ms", "1000"},
        {"enable.auto.commit", "false"},
        {0},
    };
    SW_TRY(sw_kafka_settings_init(&self->settings, &settings->kafka, defaults, self, error));
    /* No property changes these. Among the builders it would be given shards that nobody then builds, and on_rebalance
     * takes whole assignments. */
    SW_TRY(sw_kafka_settings_set(&self->settings, "partition.assignment.strategy", "range", error));
    SW_TRY(sw_kafka_settings_set(&self->settings, "group.id", name.text, error));
    rd_kafka_conf_set_rebalance_cb(self->settings.configuration, on_rebalance);
    SW_TRY(sw_kafka_client_start(&self->settings, RD_KAFKA_CONSUMER, &self->member, error));
    rd_kafka_poll_set_consumer(self->member);
    rd_kafka_topic_partition_list_t *topic = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topic, settings->upload_topic, RD_KAFKA_PARTITION_UA);
    self->has_thread = !rd_kafka_subscribe(self->member, topic) && pthread_create(&self->thread, NULL, run, self) == 0;
    rd_kafka_topic_partition_list_destroy(topic);
    return self->has_thread ? SW_OK : SW_FAIL(error, SW_ERR_IO, "cannot join the group %s", name.text);
}

void sw_scrape_group_leave(sw_scrape_group *group)
{
    if (!group)
        return;
    group->stopping = true;
    if (group->has_thread)
        pthread_join(group->thread, NULL);
    /* Others take over as soon as it has left. */
    sw_scraper_take_share(group->scraper, NULL, 0);
    if (group->member) {
        rd_kafka_consumer_close(group->member);
        sw_kafka_client_stop(group->member);
    }
    sw_kafka_settings_free(&group->settings);
    sw_free(group);
}
