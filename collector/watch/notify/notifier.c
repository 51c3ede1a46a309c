#include "watch/notify/notifier.h"

#include <curl/curl.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/periodic_job.h"
#include "watch/notify/channel.h"

#define BACK_OFF_MAX (30 * SW_SECOND)
#define REFRESH_INTERVAL SW_MINUTE
/* What has been delivered is noted after this long, which bounds what a kill repeats. */
#define BATCH_TIME SW_SECOND

static const struct {
    sw_event_sender *send;
    size_t events_max; /* in one call */
    bool needs_refresh;
} kinds[] = {
    [SW_RECEIVER_WEBHOOK] = {sw_webhook_send, 1, false},
    [SW_RECEIVER_ALERTMANAGER] = {sw_alertmanager_send, SW_EVENT_BATCH_MAX, true},
    [SW_RECEIVER_KAFKA] = {sw_kafka_send_events, 1, false},
};

typedef struct {
    uint64_t idle_revision;
    int64_t refresh_due_ns;
    size_t waiting;
    int64_t oldest_ns;
} tenant_progress;

typedef struct {
    sw_notifier *notifier;
    sw_periodic_job job;
    _Atomic uint64_t waiting;
    _Atomic int64_t oldest_ns;
    _Atomic uint64_t delivered;
    _Atomic uint64_t refused;

    /* The thread's own. */
    sw_notify_channel channel;
    sw_queue_reader reader;
    sw_key_set tenants;
    SW_VEC(tenant_progress) progress; /* by tenant */
    size_t first_tenant;
    bool is_unreachable; /* in this round */
    int64_t back_off_ns;
    sw_log_limit log;
} receiver;

typedef struct {
    sw_notify_routes routes;
    receiver *receivers; /* one for each */
} routing;

struct sw_notifier {
    sw_findings *findings;
    const char *public_url;
    uint64_t sender;
    pthread_mutex_t lock; /* for replacing `current` */
    routing current;
};

/* Sends from the first event, until `deadline_ns` has passed. Those that are refused for good count as sent. */
static sw_status send_events(receiver *self, sw_slice tenant, sw_event_batch *batch, int64_t deadline_ns, size_t *sent,
                             sw_error *error)
{
    const sw_notify_route *route = self->channel.route;
    for (size_t i = 0; i < batch->events.count; i++) {
        if (!sw_finding_resolve_link(&batch->events.items[i].finding, self->notifier->public_url, &batch->memory))
            return SW_FAIL_MEMORY(error);
    }
    while (*sent < batch->events.count && !self->job.stopping && (!*sent || sw_clock_monotonic() < deadline_ns)) {
        size_t count = SW_MIN(kinds[route->kind].events_max, batch->events.count - *sent);
        sw_status status = kinds[route->kind].send(&self->channel, (const char *)tenant.data,
                                                   batch->events.items + *sent, count, error);
        self->is_unreachable = status != SW_OK && status != SW_ERR_MALFORMED;
        if (self->is_unreachable)
            return status;
        if (status == SW_OK) {
            self->delivered += batch->waiting_count ? count : 0;
        } else {
            self->refused += count;
            sw_log_limited(&self->log, SW_LOG_ERROR, "%s refused the finding %s for good: %s", route->name,
                           batch->events.items[*sent].finding.id, error->detail);
        }
        *sent += count;
    }
    return SW_OK;
}

static sw_status send_waiting(receiver *self, sw_slice tenant, tenant_progress *progress, sw_error *error)
{
    sw_findings *findings = self->notifier->findings;
    sw_event_batch batch = {0};
    size_t sent = 0;
    sw_status status = sw_queue_take(findings, tenant, &self->reader, &progress->idle_revision, &batch, error);
    if (status == SW_OK) {
        if (!self->is_unreachable)
            status = send_events(self, tenant, &batch, sw_clock_monotonic() + BATCH_TIME, &sent, error);
        progress->waiting = batch.waiting_count;
        progress->oldest_ns = batch.oldest_ns;
    }
    sw_status noted = sent ? sw_queue_finish(findings, tenant, &self->reader, &batch, sent, error) : SW_OK;
    progress->waiting -= noted == SW_OK ? sent : 0;
    if (sent && progress->waiting)
        sw_periodic_job_wake(&self->job);
    sw_event_batch_free(&batch);
    return noted == SW_OK ? status : noted;
}

static sw_status refresh(receiver *self, sw_slice tenant, tenant_progress *progress, sw_error *error)
{
    int64_t now_ns = sw_clock_monotonic();
    if (!kinds[self->channel.route->kind].needs_refresh || self->is_unreachable || now_ns < progress->refresh_due_ns)
        return SW_OK;
    sw_event_batch batch = {0};
    sw_status status = sw_queue_take_open(self->notifier->findings, tenant, &self->reader, &batch, error);
    batch.waiting_count = 0; /* they are no new deliveries */
    if (status == SW_OK)
        status = send_events(self, tenant, &batch, now_ns + SW_BATCH_TIME_MAX - SW_SEND_TIMEOUT, &(size_t){0}, error);
    if (status == SW_OK)
        progress->refresh_due_ns = now_ns + REFRESH_INTERVAL;
    sw_event_batch_free(&batch);
    return status;
}

static sw_status list_tenants(receiver *self, sw_error *error)
{
    const char *only = self->channel.route->tenant;
    if (!only)
        SW_TRY(sw_findings_list_tenants(self->notifier->findings, &self->tenants, error));
    bool fits = !only || sw_key_set_add(&self->tenants, sw_text(only)) != SW_NO_KEY;
    return fits && SW_VEC_EXTEND(&self->progress, self->tenants.keys.count) ? SW_OK : SW_FAIL_MEMORY(error);
}

static void back_off(receiver *self, const sw_error *error)
{
    self->back_off_ns = SW_MIN(SW_MAX(2 * self->back_off_ns, SW_SECOND), BACK_OFF_MAX);
    self->job.pause_after_failure_ns = SW_MAX(self->back_off_ns, self->channel.retry_after_ns);
    if (!self->job.stopping)
        sw_log_limited(&self->log, SW_LOG_WARN, "findings wait for %s: %s", self->channel.route->name, error->detail);
}

/* Each tenant has a turn, and a different one the first, so that neither one's backlog nor its failure holds up the
 * others. */
static sw_status make_round(void *context, bool everything, sw_error *error)
{
    (void)everything;
    receiver *self = context;
    uint64_t delivered = self->delivered;
    uint64_t waiting = 0;
    int64_t oldest_ns = INT64_MAX;
    self->is_unreachable = false;
    self->first_tenant++;
    sw_status status = list_tenants(self, error);
    for (size_t i = 0; i < self->progress.count && !self->job.stopping; i++) {
        size_t position = (self->first_tenant + i) % self->progress.count;
        sw_slice tenant = self->tenants.keys.items[position];
        tenant_progress *progress = &self->progress.items[position];
        sw_error own;
        sw_status refreshed = refresh(self, tenant, progress, &own);
        sw_status sent = send_waiting(self, tenant, progress, &own);
        if (refreshed != SW_OK || sent != SW_OK) {
            status = SW_ERR_IO;
            *error = own;
        }
        waiting += progress->waiting;
        oldest_ns = progress->waiting ? SW_MIN(oldest_ns, progress->oldest_ns) : oldest_ns;
    }
    self->oldest_ns = oldest_ns;
    self->waiting = waiting;
    if (status == SW_OK || self->delivered != delivered)
        self->back_off_ns = 0;
    if (status != SW_OK)
        back_off(self, error);
    return status;
}

static void stop_routing(routing *old)
{
    size_t count = old->receivers ? old->routes.list.count : 0;
    for (size_t i = 0; i < count; i++)
        sw_periodic_job_ask_to_stop(&old->receivers[i].job);
    for (size_t i = 0; i < count; i++) {
        receiver *each = &old->receivers[i];
        sw_periodic_job_stop(&each->job);
        sw_channel_close_http(&each->channel);
        sw_channel_close_kafka(&each->channel);
        sw_key_set_free(&each->tenants);
        SW_VEC_FREE(&each->progress);
    }
    sw_free(old->receivers);
    sw_notify_routes_free(&old->routes);
}

static sw_status prepare_receivers(sw_notifier *self, routing *next, sw_error *error)
{
    next->receivers = sw_alloc(next->routes.list.count, sizeof *next->receivers);
    if (!next->receivers)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < next->routes.list.count; i++) {
        const sw_notify_route *route = &next->routes.list.items[i];
        receiver *each = &next->receivers[i];
        *each = (receiver){.notifier = self,
                           .job = {SW_PERIODIC_JOB_INITIALIZER, .round = make_round, .context = each, .name = "notify",
                                   .budget = SW_BUDGET_RESERVE, .logs_own_failures = true},
                           .oldest_ns = INT64_MAX,
                           .channel = {.route = route, .stopping = &each->job.stopping},
                           .reader = {route->id, route->selector, sw_clock_now(), self->sender}};
    }
    return SW_OK;
}

sw_status sw_notifier_set_routes(sw_notifier *notifier, const sw_notify_settings *settings, sw_error *error)
{
    routing next = {0};
    sw_status status = sw_notify_routes_parse(settings, &next.routes, error);
    if (status == SW_OK)
        status = prepare_receivers(notifier, &next, error);
    routing unused = next;
    if (status == SW_OK) {
        pthread_mutex_lock(&notifier->lock);
        unused = notifier->current;
        notifier->current = next;
        pthread_mutex_unlock(&notifier->lock);
    }
    stop_routing(&unused);
    for (size_t i = 0; status == SW_OK && i < next.routes.list.count; i++)
        status = sw_periodic_job_start(&next.receivers[i].job, error);
    return status;
}

bool sw_notifier_get_stats(sw_notifier *notifier, size_t position, sw_receiver_stats *stats)
{
    pthread_mutex_lock(&notifier->lock);
    bool exists = position < notifier->current.routes.list.count;
    if (exists) {
        const receiver *each = &notifier->current.receivers[position];
        int64_t waited_ns = sw_clock_now() - each->oldest_ns;
        *stats = (sw_receiver_stats){.waiting = each->waiting,
                                     .oldest_seconds = (uint64_t)(SW_MAX(waited_ns, 0) / SW_SECOND),
                                     .delivered = each->delivered,
                                     .failures = each->job.failures,
                                     .refused = each->refused};
        memcpy(stats->name, each->channel.route->name, sizeof stats->name);
    }
    pthread_mutex_unlock(&notifier->lock);
    return exists;
}

sw_notifier *sw_notifier_create(sw_findings *findings, const char *public_url, bool is_in_cluster)
{
    sw_notifier *self = sw_alloc(1, sizeof *self);
    if (!self)
        return NULL;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *self = (sw_notifier){.findings = findings,
                          .public_url = public_url,
                          .sender = is_in_cluster ? sw_identity_random().low | 1 : 0,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void sw_notifier_destroy(sw_notifier *notifier)
{
    if (!notifier)
        return;
    stop_routing(&notifier->current);
    curl_global_cleanup();
    sw_free(notifier);
}
