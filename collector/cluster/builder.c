/* A rebalance takes every partition away and then gives most back. Workers go on through it, which manifests make
 * safe, so only the shards that really move are opened anew. */
#include "cluster/builder.h"

#include <pthread.h>

#include "base/log.h"
#include "cluster/shard_worker.h"
#include "forward/kafka_settings.h"

#define POLL_MS 200

struct sw_builder {
    sw_builder_shared shared;
    sw_kafka_settings member_settings;
    pthread_t thread;
    bool polling;
    atomic_bool stopping;
    pthread_mutex_t lock; /* held to change `workers`, and by other threads to read them */
    sw_shard_worker *workers[SW_SHARDS_MAX];
    bool assigned[SW_SHARDS_MAX];
};

static sw_shard_worker *replace_worker(sw_builder *self, size_t shard, sw_shard_worker *worker)
{
    pthread_mutex_lock(&self->lock);
    sw_shard_worker *replaced = self->workers[shard];
    self->workers[shard] = worker;
    pthread_mutex_unlock(&self->lock);
    return replaced;
}

/* A worker that cannot be started now is tried again at the next call. */
static void match_assignment(sw_builder *self, bool publishes)
{
    size_t count = self->shared.site->shard_count;
    for (size_t shard = 0; shard < count; shard++) {
        if (self->workers[shard] && !self->assigned[shard])
            sw_shard_worker_dismiss(self->workers[shard], publishes);
        else if (!self->workers[shard] && self->assigned[shard])
            replace_worker(self, shard, sw_shard_worker_start(&self->shared, shard));
    }
    for (size_t shard = 0; shard < count; shard++) {
        if (self->workers[shard] && !self->assigned[shard]) {
            sw_shard_worker_join(replace_worker(self, shard, NULL));
            sw_log(SW_LOG_INFO, "no longer building shard %zu", shard);
        }
    }
}

static void on_rebalance(rd_kafka_t *member, rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t *partitions,
                         void *settings)
{
    sw_builder *self = ((sw_kafka_settings *)settings)->owner;
    if (event != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS || self->stopping) {
        self->shared.rebalancing = true;
        rd_kafka_assign(member, NULL);
        return;
    }
    memset(self->assigned, 0, sizeof self->assigned);
    for (int i = 0; i < partitions->cnt; i++) {
        if ((size_t)partitions->elems[i].partition < self->shared.site->shard_count)
            self->assigned[partitions->elems[i].partition] = true;
    }
    /* The member itself fetches nothing. */
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_new(0);
    rd_kafka_assign(member, none);
    rd_kafka_topic_partition_list_destroy(none);
    match_assignment(self, false);
    self->shared.rebalancing = false;
}

static void *run(void *context)
{
    sw_builder *self = context;
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_RESERVE);
    while (!self->stopping) {
        rd_kafka_message_t *event = rd_kafka_consumer_poll(self->shared.member, POLL_MS);
        if (event) {
            sw_kafka_log(&self->member_settings, SW_LOG_WARN, rd_kafka_message_errstr(event));
            rd_kafka_message_destroy(event);
        }
        sw_fetcher_poll(&self->shared.fetcher);
        match_assignment(self, false);
    }
    memset(self->assigned, 0, sizeof self->assigned);
    match_assignment(self, true);
    return NULL;
}

static sw_status start_member(sw_builder *self, sw_error *error)
{
    const sw_cluster_settings *settings = &self->shared.site->settings;
    sw_path group = sw_path_make("%s.builders", settings->upload_topic);
    const sw_kafka_default defaults[] = {
        {"group.id", group.text},
        {"enable.auto.commit", "false"},
        {"partition.assignment.strategy", "roundrobin"},
        {"session.timeout.ms", "10000"},
        {"heartbeat.interval.ms", "1000"},
        {0},
    };
    SW_TRY(sw_kafka_settings_init(&self->member_settings, &settings->kafka, defaults, self, error));
    char strategy[256] = "";
    rd_kafka_conf_get(self->member_settings.configuration, "partition.assignment.strategy", strategy,
                      &(size_t){sizeof strategy});
    if (strstr(strategy, "cooperative"))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "a builder's partition.assignment.strategy must be roundrobin or range; it needs no cooperative "
                       "one, since it goes on building through a rebalance");
    rd_kafka_conf_set_rebalance_cb(self->member_settings.configuration, on_rebalance);
    SW_TRY(sw_kafka_client_start(&self->member_settings, RD_KAFKA_CONSUMER, &self->shared.member, error));
    rd_kafka_poll_set_consumer(self->shared.member);
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, settings->upload_topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(self->shared.member, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    return code ? SW_FAIL(error, SW_ERR_IO, "cannot join the builders' group: %s", rd_kafka_err2str(code)) : SW_OK;
}

sw_status sw_builder_start(const sw_cluster_site *site, sw_builder **started, sw_error *error)
{
    sw_builder *self = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    self->shared.site = site;
    pthread_mutex_init(&self->lock, NULL);
    sw_status status = sw_fetcher_start(&self->shared.fetcher, site, error);
    if (status == SW_OK)
        status = start_member(self, error);
    if (status == SW_OK && !(self->polling = pthread_create(&self->thread, NULL, run, self) == 0))
        status = SW_FAIL(error, SW_ERR_BUSY, "cannot start the thread that hears from Kafka");
    if (status == SW_OK)
        *started = self;
    else
        sw_builder_stop(self);
    return status;
}

void sw_builder_stop(sw_builder *builder)
{
    if (!builder)
        return;
    builder->stopping = true;
    if (builder->polling)
        pthread_join(builder->thread, NULL);
    if (builder->shared.member) {
        rd_kafka_consumer_close(builder->shared.member);
        sw_kafka_client_stop(builder->shared.member);
    }
    sw_fetcher_stop(&builder->shared.fetcher);
    sw_kafka_settings_free(&builder->member_settings);
    sw_free(builder);
}

sw_builder_stats sw_builder_get_stats(sw_builder *builder)
{
    const sw_builder_shared *shared = &builder->shared;
    sw_builder_stats stats = {.complete_until_ns = INT64_MAX,
                              .manifests = shared->manifests,
                              .races_lost = shared->races_lost,
                              .failures = shared->failures};
    for (size_t i = 0; i < SW_TAKEN_OUTCOMES; i++)
        stats.taken[i] = shared->taken[i];
    pthread_mutex_lock(&builder->lock);
    for (size_t shard = 0; shard < shared->site->shard_count; shard++) {
        if (!builder->workers[shard])
            continue;
        sw_shard_worker_stats one = sw_shard_worker_get_stats(builder->workers[shard]);
        stats.shards += one.is_open;
        stats.complete_until_ns = SW_MIN(stats.complete_until_ns, one.complete_until_ns);
        stats.aggregates_waiting += one.aggregates_waiting;
    }
    pthread_mutex_unlock(&builder->lock);
    return stats;
}
