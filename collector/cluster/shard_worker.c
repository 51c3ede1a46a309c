#include "cluster/shard_worker.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/periodic_job.h"

#define RETRY_PAUSE (500 * SW_MILLISECOND)
/* Long enough for a builder that was superseded to hear so from Kafka, before it would take the shard back. */
#define REOPEN_PAUSE (3 * SW_SECOND)
#define COMPLAINT_INTERVAL (10 * SW_SECOND)
#define MEMORY_TRIES_MAX 20

struct sw_shard_worker {
    sw_builder_shared *shared;
    size_t number;
    sw_periodic_job job;
    atomic_bool publishes_last;
    _Atomic int64_t complete_until_ns;
    pthread_mutex_t shard_lock; /* held to change `shard`, and by other threads to use it */
    sw_shard *shard;

    /* The thread's own. */
    sw_partition_reader reader;
    int64_t publish_due_ns;
    sw_log_limit complaints;
    int64_t end_offset; /* the partition's, when it was asked at `end_asked_ns`; that is 0 once it has been reached */
    int64_t end_asked_ns;
    bool asked_this_round;
};

static void complain(sw_shard_worker *self, sw_log_level level, const sw_error *error)
{
    self->shared->failures += level == SW_LOG_ERROR;
    sw_log_limited(&self->complaints, level, "shard %zu: %s", self->number, error->detail);
}

/* Only for those who watch the group's lag. Where to go on is in the manifest. */
static void commit_offset(const sw_shard_worker *self, int64_t offset)
{
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(offsets, self->shared->site->settings.upload_topic, (int32_t)self->number)
        ->offset = offset;
    rd_kafka_commit(self->shared->member, offsets, true);
    rd_kafka_topic_partition_list_destroy(offsets);
}

static sw_status publish(sw_shard_worker *self, sw_error *error)
{
    int64_t began_ns = sw_clock_monotonic();
    sw_shard_progress progress = sw_shard_get_progress(self->shard);
    SW_TRY(sw_shard_publish(self->shard, error));
    self->shared->manifests++;
    self->complete_until_ns = progress.complete_until_ns;
    self->publish_due_ns = began_ns + sw_publish_interval_ns(&self->shared->site->settings);
    self->asked_this_round = false;
    if (!self->shared->rebalancing)
        commit_offset(self, progress.next_offset);
    return SW_OK;
}

/* False if the broker does not answer. */
static bool check_seams(sw_shard_worker *self)
{
    for (sw_seam seam; sw_shard_next_seam(self->shard, &seam);) {
        int64_t first_later = 0;
        if (!sw_partition_reader_ask_first_after(&self->reader, seam.written_ns, &first_later))
            return false;
        sw_shard_seam_checked(self->shard, first_later);
    }
    return true;
}

static void ask_for_end(sw_shard_worker *self)
{
    self->asked_this_round = true;
    int64_t now_ns = sw_clock_now();
    int64_t first = 0;
    if (self->end_asked_ns || !sw_partition_reader_ask_range(&self->reader, &first, &self->end_offset))
        return;
    /* The partition has lost its end, and what is left will come again. Were the shard called caught up meanwhile, its
     * clock would move on, and it would forget the identities that tell those repeats. */
    if (first < self->end_offset && self->end_offset < sw_shard_get_progress(self->shard).next_offset)
        return;
    self->end_asked_ns = now_ns;
    /* An idle partition brings no message whose offset would show the gap. */
    if (first == self->end_offset)
        sw_shard_begins_at(self->shard, first);
}

/* When a manifest is due, it asks where the partition ends and gives itself a little time to get there, so that the
 * manifest can say that it has all that came before. */
static sw_status publish_if_due(sw_shard_worker *self, sw_error *error)
{
    const sw_cluster_settings *settings = &self->shared->site->settings;
    int64_t overdue_ns = sw_clock_monotonic() - self->publish_due_ns;
    if (overdue_ns >= 0 && !self->asked_this_round)
        ask_for_end(self);
    if (self->end_asked_ns && sw_shard_get_progress(self->shard).next_offset >= self->end_offset) {
        if (check_seams(self))
            sw_shard_caught_up(self->shard, self->end_asked_ns);
        self->end_asked_ns = 0;
    }
    if (overdue_ns < (self->end_asked_ns ? sw_publish_interval_ns(settings) / 2 : 0))
        return SW_OK;
    if (self->end_asked_ns)
        check_seams(self); /* a successor could not */
    return publish(self, error);
}

/* An upload that was acknowledged cannot be refused. Publishing frees this shard's heads, and the others follow soon;
 * if it still does not fit, it goes past the limit. */
static sw_status take(sw_shard_worker *self, sw_kafka_record given, int failures, sw_error *error)
{
    sw_taken taken = SW_TAKEN_STORED;
    SW_BUDGET_FOR_BLOCK(budget, .class = failures >= MEMORY_TRIES_MAX       ? SW_BUDGET_ESSENTIAL
                                         : failures >= MEMORY_TRIES_MAX / 2 ? SW_BUDGET_RESERVE
                                                                            : SW_BUDGET_REQUEST);
    sw_status status = sw_shard_take(self->shard, given, &taken, error);
    if (status == SW_ERR_MEMORY)
        self->publish_due_ns = 0;
    SW_TRY(status);
    sw_partition_reader_pass(&self->reader);
    self->shared->taken[taken]++;
    if (taken == SW_TAKEN_REFUSED)
        complain(self, SW_LOG_WARN, error);
    return SW_OK;
}

/* Takes nothing more while it cannot publish, so an outage of the bucket leaves uploads in Kafka and not in memory. */
static sw_status follow(sw_shard_worker *self, sw_error *error)
{
    sw_status status = SW_OK;
    for (int failures = 0; !self->job.stopping && status != SW_ERR_CONFLICT;) {
        sw_kafka_record record;
        status = publish_if_due(self, error);
        if (status == SW_OK && (status = sw_partition_reader_peek(&self->reader, &record, error)) == SW_ERR_NOT_FOUND)
            continue;
        if (status == SW_OK) {
            status = take(self, record, failures, error);
            failures = status == SW_OK ? 0 : failures + 1;
        }
        if (status != SW_OK && status != SW_ERR_CONFLICT) {
            complain(self, SW_LOG_ERROR, error);
            sw_periodic_job_sleep(&self->job, RETRY_PAUSE);
        }
    }
    return status == SW_ERR_CONFLICT ? status : SW_OK;
}

static void set_shard(sw_shard_worker *self, sw_shard *shard)
{
    pthread_mutex_lock(&self->shard_lock);
    self->shard = shard;
    pthread_mutex_unlock(&self->shard_lock);
}

static sw_status own(sw_shard_worker *self, sw_error *error)
{
    sw_shard *shard = NULL;
    SW_TRY(sw_shard_open(self->shared->site, self->number, &shard, error));
    sw_shard_progress progress = sw_shard_get_progress(shard);
    self->complete_until_ns = progress.complete_until_ns;
    self->publish_due_ns = sw_clock_monotonic();
    self->end_asked_ns = 0;
    self->asked_this_round = false;
    set_shard(self, shard);
    sw_log(SW_LOG_INFO, "building shard %zu", self->number);

    sw_status status =
        sw_partition_reader_start(&self->reader, &self->shared->fetcher, self->number, progress.next_offset, error);
    if (status == SW_OK) {
        status = follow(self, error);
        sw_partition_reader_stop(&self->reader);
    }
    set_shard(self, NULL);
    sw_shard_close(shard, status == SW_OK && self->publishes_last);
    return status;
}

/* One round lasts for as long as the shard stays this builder's. */
static sw_status build(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_shard_worker *self = context;
    sw_status status = self->shared->rebalancing ? SW_OK : own(self, error);
    if (status != SW_OK && status != SW_ERR_CONFLICT)
        complain(self, SW_LOG_ERROR, error);
    if (status != SW_ERR_CONFLICT)
        return SW_OK;
    self->shared->races_lost++;
    sw_log(SW_LOG_INFO, "shard %zu has another builder, so what this one did since its last manifest is dropped",
           self->number);
    return status;
}

sw_shard_worker *sw_shard_worker_start(sw_builder_shared *shared, size_t shard)
{
    sw_shard_worker *worker = sw_alloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    *worker = (sw_shard_worker){.shared = shared,
                                .number = shard,
                                .shard_lock = PTHREAD_MUTEX_INITIALIZER,
                                .complaints = {.period_ns = COMPLAINT_INTERVAL, .lines_max = 1},
                                .job = {.round = build,
                                        .context = worker,
                                        .name = "shard",
                                        .budget = SW_BUDGET_RESERVE,
                                        .pause_ns = RETRY_PAUSE,
                                        .pause_after_failure_ns = REOPEN_PAUSE,
                                        .logs_own_failures = true,
                                        SW_PERIODIC_JOB_INITIALIZER}};
    if (sw_periodic_job_start(&worker->job, &(sw_error){0}) == SW_OK)
        return worker;
    sw_free(worker);
    return NULL;
}

void sw_shard_worker_dismiss(sw_shard_worker *worker, bool publishes)
{
    worker->publishes_last = publishes;
    sw_periodic_job_ask_to_stop(&worker->job);
}

void sw_shard_worker_join(sw_shard_worker *worker)
{
    sw_periodic_job_stop(&worker->job);
    sw_free(worker);
}

sw_shard_worker_stats sw_shard_worker_get_stats(sw_shard_worker *worker)
{
    pthread_mutex_lock(&worker->shard_lock);
    sw_forwarder_stats forwarded = worker->shard ? sw_shard_forwarder_stats(worker->shard) : (sw_forwarder_stats){0};
    sw_shard_worker_stats stats = {worker->shard != NULL, worker->complete_until_ns,
                                   forwarded.uploads_waiting + forwarded.outbox_messages};
    pthread_mutex_unlock(&worker->shard_lock);
    return stats;
}
