/* The aggregating thread. Once a window it makes a round: it brings every partition's cursor up to what was stored when
 * the round began, a step of each in turn so that one service's backlog does not hold up the others. */
#include "forward/forwarder.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/periodic_job.h"
#include "forward/advance.h"
#include "forward/sender.h"

#define STEP_BYTES_MAX ((size_t)8 << 20)
#define RETRY_DELAY_NS (2 * SW_SECOND)
#define ROOM_POLL_NS (20 * SW_MILLISECOND)
/* At the end, each of aggregation and delivery gets this long. A supervisor often allows ten seconds in all. */
#define STOP_GRACE_NS (2 * SW_SECOND)

struct sw_forwarder {
    sw_store *store;
    sw_outbox *outbox;
    sw_sender *sender;
    sw_advance_rules rules;
    sw_periodic_job job;
    _Atomic uint64_t uploads_missed;
    _Atomic int64_t deadline_ns; /* 0 until it is told to stop */

    /* The thread's own. */
    sw_log_limit failure_log;
    sw_log_limit full_log;
};

typedef struct {
    sw_partition_info partition;
    sw_outbox_cursor cursor; /* as staged */
    sw_reach reach;
} task;

typedef struct {
    task *items;
    size_t count;
    size_t capacity;
    sw_partition_list partitions; /* whose names the tasks borrow */
} task_list;

static void free_tasks(task_list *tasks)
{
    SW_VEC_FREE(&tasks->partitions);
    SW_VEC_FREE(tasks);
}

static bool is_out_of_time(const sw_forwarder *self)
{
    int64_t deadline_ns = self->deadline_ns;
    return deadline_ns && sw_clock_monotonic() >= deadline_ns;
}

/* Lets the store drop the deleted uploads that the committed cursors have passed. */
static void tell_store(sw_forwarder *self)
{
    sw_slice tenant;
    sw_slice service;
    for (size_t i = 0; sw_outbox_partition(self->outbox, i, &tenant, &service); i++)
        sw_store_forwarded(self->store, tenant, service, sw_outbox_get_cursor(self->outbox, tenant, service).number);
}

static sw_status commit(sw_forwarder *self, sw_error *error)
{
    if (!sw_outbox_is_commit_due(self->outbox))
        return SW_OK;
    SW_TRY(sw_outbox_commit(self->outbox, error));
    tell_store(self);
    return SW_OK;
}

/* Returns early only when it is time to stop. */
static sw_status make_room(sw_forwarder *self, sw_error *error)
{
    size_t bytes = self->rules.bytes_max;
    if (sw_outbox_staged_bytes(self->outbox) >= bytes / 2 || !sw_outbox_has_room(self->outbox, bytes))
        SW_TRY(commit(self, error));
    int64_t warning_ns = sw_clock_monotonic() + RETRY_DELAY_NS;
    while (!sw_outbox_has_room(self->outbox, bytes) && !is_out_of_time(self)) {
        if (sw_clock_monotonic() >= warning_ns) {
            sw_log_limited(&self->full_log, SW_LOG_WARN,
                           "kafka: the outbox is full: uploads wait in the store until the broker takes what it holds");
            warning_ns = sw_clock_monotonic() + 10 * SW_MINUTE;
        }
        (void)nanosleep(&(struct timespec){.tv_nsec = ROOM_POLL_NS}, NULL);
    }
    return SW_OK;
}

static void report_missed(sw_forwarder *self, const task *work, const sw_advance *advance)
{
    self->uploads_missed += (uint64_t)advance->missed;
    sw_log(SW_LOG_ERROR,
           "kafka: %" PRId64 " of uploads %" PRId64 " to %" PRId64
           " of %.*s/%.*s were not forwarded, so Kafka's totals "
           "will fall short: %s",
           advance->missed, work->cursor.number + 1, advance->cursor.number, SW_QUOTE(work->partition.tenant),
           SW_QUOTE(work->partition.service),
           advance->damage.detail[0] ? advance->damage.detail : "they expired, or were lost from the store, first");
}

static sw_status take_step(sw_forwarder *self, task *work, sw_error *error)
{
    sw_slice tenant = work->partition.tenant;
    sw_slice service = work->partition.service;
    sw_snapshot *snapshot = NULL;
    SW_TRY(sw_source_snapshot(sw_store_source(self->store), tenant, service, &snapshot, error));
    /* The snapshot has the last word on what there is. */
    work->partition.last_number = SW_MIN(work->partition.last_number, snapshot->last_number);
    sw_advance advance;
    sw_status status = sw_advance_cursor(&self->rules, snapshot, work->cursor, &work->reach, &advance, error);
    sw_snapshot_release(snapshot);
    if (status == SW_OK)
        status =
            sw_outbox_add(self->outbox, tenant, service, advance.cursor, sw_buffer_slice(&advance.messages), error);
    sw_buffer_free(&advance.messages);
    SW_TRY(status);
    if (advance.missed)
        report_missed(self, work, &advance);
    work->cursor = advance.cursor;
    return SW_OK;
}

/* The partitions that have uploads past their cursors. */
static sw_status list_tasks(sw_forwarder *self, task_list *tasks, sw_error *error)
{
    sw_status status = sw_source_list(sw_store_source(self->store), sw_text(""), &tasks->partitions, error);
    for (size_t i = 0; status == SW_OK && i < tasks->partitions.count; i++) {
        task work = {.partition = tasks->partitions.items[i]};
        work.cursor = sw_outbox_get_cursor(self->outbox, work.partition.tenant, work.partition.service);
        work.cursor.number = SW_MAX(work.cursor.number, work.partition.number_base);
        if (work.cursor.number < work.partition.last_number && !SW_VEC_PUSH(tasks, work))
            status = SW_FAIL_MEMORY(error);
    }
    return status;
}

static void report_delay(sw_forwarder *self, sw_error *error)
{
    sw_error_locate(error, "forwarding is delayed");
    sw_log_limited(&self->failure_log, SW_LOG_ERROR, "kafka: %s", error->detail);
}

/* Takes one step of each task, and keeps those that have more to do. One that fails is left for the next round. */
static sw_status take_turns(sw_forwarder *self, task_list *tasks, bool *complete, sw_error *error)
{
    size_t kept = 0;
    for (size_t i = 0; i < tasks->count; i++) {
        SW_TRY(make_room(self, error));
        if (is_out_of_time(self))
            break;
        task work = tasks->items[i];
        if (take_step(self, &work, error) != SW_OK) {
            sw_error_locate(error, "%.*s/%.*s", SW_QUOTE(work.partition.tenant), SW_QUOTE(work.partition.service));
            report_delay(self, error);
            *complete = false;
        } else if (work.cursor.number < work.partition.last_number) {
            tasks->items[kept++] = work;
        }
    }
    tasks->count = kept;
    return SW_OK;
}

/* Frees the cursors of the partitions that the store has freed. A service that returns goes on from higher numbers. */
static sw_status forget_cursors(sw_forwarder *self, sw_error *error)
{
    sw_partition_list partitions = {0};
    sw_status status = sw_source_list(sw_store_source(self->store), sw_text(""), &partitions, error);
    if (status == SW_OK)
        status = sw_outbox_keep_cursors(self->outbox, &partitions, error);
    SW_VEC_FREE(&partitions);
    return status;
}

/* Adds the partitions that have fallen behind since a long round began, and extends those already in it. Both lists
 * are in order of tenant and service. */
static sw_status relist_tasks(sw_forwarder *self, task_list *tasks, sw_error *error)
{
    SW_TRY(sw_epochs_save(&self->rules.epochs, error));
    SW_TRY(commit(self, error));
    SW_TRY(forget_cursors(self, error));
    task_list fresh = {0};
    sw_status status = list_tasks(self, &fresh, error);
    for (size_t i = 0, old = 0; i < fresh.count && old < tasks->count; i++) {
        const task *known = &tasks->items[old];
        if (sw_slice_equal(known->partition.tenant, fresh.items[i].partition.tenant) &&
            sw_slice_equal(known->partition.service, fresh.items[i].partition.service)) {
            fresh.items[i].reach = known->reach;
            old++;
        }
    }
    free_tasks(tasks);
    *tasks = fresh;
    return status;
}

static sw_status make_round(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_forwarder *self = context;
    task_list tasks = {0};
    bool complete = true;
    sw_status status = SW_OK;
    int64_t relist_ns = 0;
    do {
        if (sw_clock_monotonic() >= relist_ns) {
            relist_ns = sw_clock_monotonic() + self->rules.windows.window_ns;
            status = relist_tasks(self, &tasks, error);
        }
        if (status == SW_OK)
            status = take_turns(self, &tasks, &complete, error);
    } while (status == SW_OK && tasks.count);
    free_tasks(&tasks);
    if (status == SW_OK)
        status = commit(self, error);
    if (status != SW_OK)
        report_delay(self, error);
    return complete ? status : SW_ERR_BUSY;
}

/* A store that has lost its newest uploads, or is a restored backup, gives their numbers to others. */
static sw_status rewind_cursor(sw_forwarder *self, sw_slice tenant, sw_slice service, sw_error *error)
{
    sw_snapshot *snapshot = NULL;
    SW_TRY(sw_source_snapshot(sw_store_source(self->store), tenant, service, &snapshot, error));
    sw_outbox_cursor end = {.number = snapshot->last_number};
    sw_snapshot_release(snapshot);
    sw_outbox_cursor cursor = sw_outbox_get_cursor(self->outbox, tenant, service);
    if (cursor.number + cursor.partial <= end.number)
        return SW_OK;
    sw_log(SW_LOG_WARN,
           "kafka: %.*s/%.*s was forwarded up to upload %" PRId64 ", but the store ends at %" PRId64
           ": going on from there",
           SW_QUOTE(tenant), SW_QUOTE(service), cursor.number, end.number);
    return sw_outbox_add(self->outbox, tenant, service, end, sw_text(""), error);
}

static sw_status resume(sw_forwarder *self, sw_error *error)
{
    SW_TRY(forget_cursors(self, error));
    sw_slice tenant;
    sw_slice service;
    for (size_t i = 0; sw_outbox_partition(self->outbox, i, &tenant, &service); i++)
        SW_TRY(rewind_cursor(self, tenant, service, error));
    SW_TRY(sw_outbox_commit(self->outbox, error));
    tell_store(self);
    return SW_OK;
}

static sw_status set_rules(sw_advance_rules *rules, const sw_forwarder_options *options, sw_error *error)
{
    if (options->window_ns < SW_SECOND || options->window_ns > SW_DAY || options->window_ns % SW_SECOND != 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the aggregate window must be whole seconds, from 1s to 1d");
    rules->windows.window_ns = options->window_ns;
    if (sw_key_set_add(&rules->windows.labels, sw_text("version")) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < options->label_count; i++) {
        rules->windows.all_labels |= strcmp(options->labels[i], "*") == 0;
        if (sw_key_set_add(&rules->windows.labels, sw_text(options->labels[i])) == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
    }
    rules->messages = (sw_message_rules){.protobuf = options->protobuf, .top_functions = options->top_functions};
    rules->bytes_max =
        SW_MIN(SW_MIN(STEP_BYTES_MAX, sw_share_bytes(SW_SHARE_FORWARD_STEP)), options->outbox_bytes_max / 4);
    return SW_OK;
}

static sw_status start(sw_forwarder *self, const sw_forwarder_options *options, sw_error *error)
{
    SW_TRY(set_rules(&self->rules, options, error));
    SW_TRY(sw_outbox_open(options->files, options->directory, options->outbox_bytes_max, &self->outbox, error));
    SW_TRY(resume(self, error));
    SW_TRY(sw_epochs_begin(&self->rules.epochs, options->files, options->directory, sw_store_source(self->store),
                           self->outbox, error));
    /* A full disk must not stop the start: each round tries again, and reports it. */
    (void)sw_epochs_save(&self->rules.epochs, error);
    SW_TRY(sw_sender_start(options, self->outbox, &self->sender, error));
    self->rules.messages.bytes_max = sw_sender_message_bytes_max(self->sender);
    self->rules.symbols = sw_symbol_store_create(sw_store_source(self->store),
                                                 sw_share_bytes(SW_SHARE_FORWARD_SYMBOLS) / (options->siblings + 1));
    self->rules.source = sw_store_source(self->store);
    /* It meets each crash once, so it has no use for keeping walks. */
    self->rules.walks = sw_crash_walks_create(sw_store_source(self->store), 0);
    return self->rules.symbols && self->rules.walks ? sw_periodic_job_start(&self->job, error) : SW_FAIL_MEMORY(error);
}

static void destroy(sw_forwarder *self, int64_t grace_ns)
{
    sw_sender_stop(self->sender, grace_ns);
    uint64_t left = self->sender ? sw_outbox_get_totals(self->outbox).messages : 0;
    if (left)
        sw_log(SW_LOG_WARN, "kafka: messages that stay in the outbox until the next start: %" PRIu64, left);
    sw_outbox_close(self->outbox);
    sw_key_set_free(&self->rules.windows.labels);
    sw_epochs_free(&self->rules.epochs);
    sw_crash_walks_destroy(self->rules.walks);
    sw_symbol_store_destroy(self->rules.symbols);
    sw_free(self);
}

sw_status sw_forwarder_start(const sw_forwarder_options *options, sw_store *store, sw_forwarder **forwarder,
                             sw_error *error)
{
    sw_forwarder *self = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (sw_forwarder){.store = store,
                           .job = {.round = make_round,
                                   .context = self,
                                   .name = "forwarder",
                                   .budget = SW_BUDGET_REQUEST,
                                   .pause_ns = options->window_ns,
                                   .pause_after_failure_ns = SW_MIN(options->window_ns, RETRY_DELAY_NS),
                                   .steady = true,
                                   .logs_own_failures = true,
                                   SW_PERIODIC_JOB_INITIALIZER}};
    sw_status status = start(self, options, error);
    if (status == SW_OK)
        *forwarder = self;
    else
        destroy(self, 0);
    return status;
}

void sw_forwarder_stop(sw_forwarder *forwarder)
{
    if (!forwarder)
        return;
    forwarder->deadline_ns = sw_clock_monotonic() + STOP_GRACE_NS;
    sw_periodic_job_stop(&forwarder->job);
    (void)sw_periodic_job_run(&forwarder->job, true, &(sw_error){0});
    destroy(forwarder, STOP_GRACE_NS);
}

sw_forwarder_stats sw_forwarder_get_stats(sw_forwarder *forwarder)
{
    /* Cursors first: an upload on its way into the outbox may then be counted in both places, but never in neither. */
    sw_forwarder_stats stats = {0};
    sw_error error;
    task_list tasks = {0};
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    (void)list_tasks(forwarder, &tasks, &error);
    for (size_t i = 0; i < tasks.count; i++)
        stats.uploads_waiting += (uint64_t)(tasks.items[i].partition.last_number - tasks.items[i].cursor.number);
    free_tasks(&tasks);

    sw_outbox_totals totals = sw_outbox_get_totals(forwarder->outbox);
    stats.outbox_messages = totals.messages;
    stats.outbox_bytes = totals.bytes;
    stats.uploads_missed = forwarder->uploads_missed;
    sw_sender_get_stats(forwarder->sender, &stats);
    return stats;
}
