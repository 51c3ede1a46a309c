/* Two locks. `outbox_lock` is held during work on the disk, and only by the library's threads. The host's threads take
 * only the worker's, under which they find a copy of the outbox's state. Whoever needs both takes them in that order.
 */
#include "upload/uploader.h"
#include "upload/codecs.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "upload/http.h"

#define FAILURES_WHILE_STOPPING_MAX 3
#define BACK_OFF_WHILE_STOPPING_NS (50 * SW_MILLISECOND)
#define JOIN_GRACE_NS (250 * SW_MILLISECOND)

#define ADOPTION_PAUSE_NS (60 * SW_SECOND)
#define SUPERVISOR_ADOPTION_PAUSE_NS SW_SECOND

struct sw_uploader {
    sw_worker worker;
    sw_options *options; /* a copy, because a stuck thread outlives the profiler */
    sw_carrier *carrier;
    sw_spool spool;
    bool supervising;
    pid_t supervisor_id;              /* 0 if there is none */
    _Atomic int64_t stop_deadline_ns; /* SW_NEVER until stop is called */
    bool joined;

    pthread_mutex_t outbox_lock;
    sw_outbox outbox;

    /* Only the thread uses these. */
    int64_t next_adoption_ns;
    bool adopted_finally;
    unsigned failures_while_stopping;

    /* The worker's lock guards the rest. */
    sw_outbox_report report;
    sw_steering *steerings; /* by sender */
    bool paused;
    bool has_news; /* the thread must look again before it waits */
    bool hurry;
    int64_t cpu_ns;
    pid_t thread_id;
};

/* A process id, so that it does not hold for a forked child. */
static _Atomic pid_t ending_process;

void sw_uploader_expect_end(bool expected)
{
    ending_process = expected ? getpid() : 0;
}

static atomic_bool spool_forgone;

void sw_uploader_forgo_spool(void)
{
    spool_forgone = true;
}

static bool is_ending(void)
{
    return ending_process && ending_process == getpid();
}

static void publish_and_unlock(sw_uploader *uploader, bool is_news)
{
    sw_worker_lock(&uploader->worker);
    uploader->report = sw_outbox_describe(&uploader->outbox);
    uploader->has_news |= is_news;
    sw_worker_notify(&uploader->worker);
    sw_worker_unlock(&uploader->worker);
    pthread_mutex_unlock(&uploader->outbox_lock);
}

/* Enters and leaves with the outbox locked. */
static void make_attempt(sw_uploader *uploader, sw_outbox_attempt *attempt)
{
    char client_state[SW_CLIENT_STATE_SIZE];
    publish_and_unlock(uploader, false);
    sw_worker_lock(&uploader->worker);
    sw_steering steering = uploader->steerings[attempt->sender];
    sw_steering_describe(&steering, uploader->paused, sw_now(), client_state);
    sw_worker_unlock(&uploader->worker);

    int64_t left_ms = (uploader->stop_deadline_ns - sw_now()) / SW_MILLISECOND;
    sw_request request = {attempt->body, attempt->size, attempt->is_own ? client_state : NULL,
                          (uint32_t)sw_later(1, sw_earlier(left_ms, SW_REQUEST_TIMEOUT_MS))};
    sw_reply reply = {0};
    uploader->carrier->send(uploader->carrier, &request, &uploader->stop_deadline_ns, &reply);

    pthread_mutex_lock(&uploader->outbox_lock);
    bool delivered = sw_outbox_end(&uploader->outbox, attempt, &reply, sw_now());
    if (delivered && attempt->is_own) {
        sw_steering_hear(&steering, reply.text, sw_now());
        sw_worker_lock(&uploader->worker);
        uploader->steerings[attempt->sender] = steering;
        sw_worker_unlock(&uploader->worker);
    }
    if (uploader->outbox.back_off_ns && uploader->stop_deadline_ns != SW_NEVER) {
        uploader->failures_while_stopping++;
        uploader->outbox.back_off_until_ns = sw_now() + BACK_OFF_WHILE_STOPPING_NS;
    }
}

static void adopt_if_due(sw_uploader *uploader, bool stopping)
{
    bool finally = stopping && uploader->supervising && !uploader->adopted_finally;
    if (!uploader->outbox.spool || (!finally && sw_now() < uploader->next_adoption_ns))
        return;
    sw_outbox_adopt(&uploader->outbox, finally);
    uploader->adopted_finally |= finally;
    uploader->next_adoption_ns = sw_now() + (uploader->supervising ? SUPERVISOR_ADOPTION_PAUSE_NS : ADOPTION_PAUSE_NS);
}

static bool is_left_to_supervisor(const sw_uploader *uploader)
{
    return uploader->supervisor_id && is_ending() && !uploader->outbox.unspooled_count &&
           sw_spool_process_is_alive(&uploader->spool, uploader->supervisor_id);
}

/* One round of the thread's work. Returns when the next is due, or -1 after the last. */
static int64_t work(sw_uploader *uploader, bool hurry)
{
    sw_outbox *outbox = &uploader->outbox;
    int64_t deadline_ns = uploader->stop_deadline_ns;
    bool stopping = deadline_ns != SW_NEVER;
    pthread_mutex_lock(&uploader->outbox_lock);
    if (hurry)
        outbox->back_off_until_ns = 0;
    if (stopping)
        sw_bytes_free(&outbox->idle);
    adopt_if_due(uploader, stopping);

    bool handed_over = sw_outbox_due(outbox) != SW_NEVER && is_left_to_supervisor(uploader);
    bool giving_up =
        stopping && (handed_over || sw_now() >= deadline_ns || outbox->retry_after_until_ns >= deadline_ns ||
                     uploader->failures_while_stopping >= FAILURES_WHILE_STOPPING_MAX);
    sw_outbox_attempt attempt;
    if (!giving_up && !handed_over && sw_outbox_begin(outbox, sw_now(), &attempt))
        make_attempt(uploader, &attempt);
    /* An exec may fail, and then the uploads go on. */
    int64_t due_ns = handed_over ? sw_now() + SW_SECOND : sw_outbox_due(outbox);
    outbox->report.handed_over = handed_over ? outbox->report.batches_added : outbox->report.handed_over;
    publish_and_unlock(uploader, false);
    if (giving_up || (stopping && due_ns == SW_NEVER))
        return -1;
    return sw_earlier(sw_earlier(due_ns, uploader->next_adoption_ns), deadline_ns);
}

static void *run(void *argument)
{
    sw_uploader *uploader = argument;
    if (!uploader->options->transport.send)
        sw_isolate_descriptors();
    for (int64_t due_ns = 0; due_ns >= 0;) {
        sw_worker_lock(&uploader->worker);
        uploader->thread_id = gettid();
        uploader->cpu_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID);
        while (!uploader->has_news && sw_now() < due_ns && sw_worker_wait(&uploader->worker, due_ns))
            continue;
        bool hurry = uploader->hurry;
        uploader->has_news = uploader->hurry = false;
        sw_worker_unlock(&uploader->worker);
        due_ns = work(uploader, hurry);
    }
    pthread_mutex_lock(&uploader->outbox_lock);
    sw_outbox_close(&uploader->outbox);
    sw_spool_close(&uploader->spool);
    publish_and_unlock(uploader, false);
    uploader->carrier->destroy(uploader->carrier);
    sw_worker_finish(&uploader->worker);
    return NULL;
}

static pid_t find_supervisor(const sw_spool *spool)
{
    const char *text = secure_getenv(SW_SUPERVISOR_VARIABLE);
    pid_t id = text ? (pid_t)strtol(text, NULL, 10) : 0;
    return id > 0 && id != getpid() && sw_spool_process_is_alive(spool, id) ? id : 0;
}

static sw_result prepare(sw_uploader *uploader)
{
    const sw_options *options = uploader->options;
    uploader->steerings[SW_OWN_SENDER] = sw_steering_begin(options);
    uploader->next_adoption_ns = SW_NEVER;
    bool wants_spool = options->texts[SW_OPTION_SPOOL_DIR] || options->numbers[SW_OPTION_CRASHES];
    if (wants_spool && !spool_forgone) {
        sw_result result = sw_spool_open(&uploader->spool, options);
        /* A full or read-only disk is no reason to leave a supervisor's processes unprofiled. */
        if (result != SW_RESULT_OK && !(uploader->supervising && result == SW_RESULT_NO_RESOURCES))
            return result;
    }
    if (uploader->spool.note) {
        uploader->outbox.spool = &uploader->spool;
        uploader->supervisor_id = uploader->supervising ? 0 : find_supervisor(&uploader->spool);
        uploader->next_adoption_ns = uploader->supervisor_id ? SW_NEVER : 0;
    }
    /* The supervisor has checked the same server, and most of its processes end before they need libcurl. */
    return options->transport.send ? sw_carrier_adapt(&options->transport, &uploader->carrier)
                                   : sw_http_carrier_create(options, uploader->supervisor_id != 0, &uploader->carrier);
}

static sw_result open_uploader(const sw_options *options, bool supervising, uint32_t sender_count,
                               sw_uploader **uploader)
{
    sw_result result = sw_codecs_load();
    if (result != SW_RESULT_OK)
        return result;
    sw_uploader *created = calloc(1, sizeof *created);
    if (!created)
        return SW_FAILURE_MEMORY();
    created->supervising = supervising;
    created->stop_deadline_ns = SW_NEVER;
    pthread_mutex_init(&created->outbox_lock, NULL);
    created->steerings = calloc(sender_count, sizeof *created->steerings);
    result = created->steerings ? sw_options_settle(options, &created->options) : SW_FAILURE_MEMORY();
    if (result == SW_RESULT_OK)
        result = prepare(created);
    if (result == SW_RESULT_OK && !sw_worker_start(&created->worker, "sw-upload", run, created)) {
        created->carrier->destroy(created->carrier);
        result = SW_FAILURE(SW_RESULT_NO_RESOURCES, "cannot start the upload thread");
    }
    if (result == SW_RESULT_OK) {
        *uploader = created;
    } else {
        sw_spool_close(&created->spool);
        sw_options_destroy(created->options);
        free(created->steerings);
        free(created);
    }
    return result;
}

sw_result sw_uploader_open(const sw_options *options, sw_uploader **uploader)
{
    return open_uploader(options, false, 1, uploader);
}

sw_result sw_uploader_open_supervising(const sw_options *options, uint32_t sender_count, sw_uploader **uploader)
{
    return open_uploader(options, true, sender_count, uploader);
}

void sw_uploader_renew_sender(sw_uploader *uploader, uint32_t sender)
{
    sw_worker_lock(&uploader->worker);
    uploader->steerings[sender] = uploader->steerings[SW_OWN_SENDER];
    sw_worker_unlock(&uploader->worker);
}

void sw_uploader_add(sw_uploader *uploader, sw_bytes *body, sw_batch_tally tally, sw_batch_origin origin)
{
    pthread_mutex_lock(&uploader->outbox_lock);
    sw_outbox_add(&uploader->outbox, body, tally, origin);
    publish_and_unlock(uploader, true);
}

void sw_uploader_enqueue_idle(sw_uploader *uploader, sw_bytes *body)
{
    pthread_mutex_lock(&uploader->outbox_lock);
    sw_outbox_add_idle(&uploader->outbox, body);
    publish_and_unlock(uploader, true);
}

void sw_uploader_keep_draft(sw_uploader *uploader, sw_bytes *body, uint64_t samples)
{
    pthread_mutex_lock(&uploader->outbox_lock);
    if (uploader->outbox.spool && body->size)
        sw_spool_save_draft(&uploader->spool, body, (sw_batch_tally){.samples = samples});
    pthread_mutex_unlock(&uploader->outbox_lock);
    sw_bytes_free(body);
}

sw_orders sw_uploader_orders(sw_uploader *uploader, uint32_t sender, bool paused)
{
    sw_worker_lock(&uploader->worker);
    uploader->paused = paused;
    sw_orders orders = sw_steering_orders(&uploader->steerings[sender], sw_now());
    sw_worker_unlock(&uploader->worker);
    return orders;
}

sw_upload_totals sw_uploader_totals(sw_uploader *uploader)
{
    sw_worker_lock(&uploader->worker);
    const sw_outbox_report *report = &uploader->report;
    sw_upload_totals totals = {report->delivered_samples, report->lost_samples,    report->unreported,
                               report->lost_batches,      report->failed_attempts, uploader->cpu_ns,
                               uploader->thread_id};
    sw_worker_unlock(&uploader->worker);
    return totals;
}

const sw_spool *sw_uploader_spool(const sw_uploader *uploader)
{
    return uploader->outbox.spool;
}

/* With the worker's lock held. */
static void hurry_up(sw_uploader *uploader)
{
    uploader->hurry = uploader->has_news = true;
    sw_worker_notify(&uploader->worker);
}

static sw_result undelivered(const sw_outbox_report *before, const sw_outbox_report *after, bool lost)
{
    bool explained =
        *after->problem && (lost || before->is_failing || after->failed_attempts > before->failed_attempts);
    return SW_FAILURE(SW_RESULT_UNDELIVERED, "%s%s",
                      explained ? after->problem : "no answer from the collector in the time allowed",
                      after->left_in_spool ? "; what was not sent is kept in the spool for the next start" : "");
}

sw_result sw_uploader_flush(sw_uploader *uploader, uint64_t lost_batches, int64_t deadline_ns)
{
    sw_worker_lock(&uploader->worker);
    const sw_outbox_report before = uploader->report;
    const sw_outbox_report *now = &uploader->report;
    hurry_up(uploader);
    while (now->batches_settled < before.batches_added && now->handed_over < before.batches_added &&
           !(is_ending() && now->failed_attempts > before.failed_attempts) &&
           sw_worker_wait(&uploader->worker, deadline_ns))
        continue;
    bool lost = now->lost_batches > lost_batches;
    bool waiting = now->batches_settled < before.batches_added || now->left_in_spool;
    sw_result result = lost || waiting ? undelivered(&before, now, lost) : SW_RESULT_OK;
    sw_worker_unlock(&uploader->worker);
    return result;
}

sw_result sw_uploader_stop(sw_uploader *uploader, uint64_t lost_batches, int64_t deadline_ns)
{
    sw_worker_lock(&uploader->worker);
    const sw_outbox_report before = uploader->report;
    uploader->stop_deadline_ns = deadline_ns;
    hurry_up(uploader);
    sw_worker_unlock(&uploader->worker);
    uploader->joined = sw_worker_join(&uploader->worker, deadline_ns + JOIN_GRACE_NS);

    sw_worker_lock(&uploader->worker);
    const sw_outbox_report *now = &uploader->report;
    bool lost = now->lost_batches > lost_batches || (uploader->supervising && now->refused_adopted);
    bool waiting = now->batches_settled < now->batches_added || now->has_adopted || now->left_in_spool;
    sw_result result = lost || waiting ? undelivered(&before, now, lost) : SW_RESULT_OK;
    sw_worker_unlock(&uploader->worker);
    return result;
}

void sw_uploader_destroy(sw_uploader *uploader)
{
    if (uploader && uploader->joined) {
        sw_options_destroy(uploader->options);
        free(uploader->steerings);
        free(uploader);
    }
}
