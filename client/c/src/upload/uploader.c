#include "upload/uploader.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"

#define BACK_OFF_FIRST_NS (500 * SW_MILLISECOND)
#define BACK_OFF_MAX_NS (30 * SW_SECOND)

/* Well inside the hour for which the collector recognises a repeated batch. */
#define BATCH_AGE_MAX_NS (1800 * SW_SECOND)

/* An internal error may be this batch's doing, and it must not hold up the others. */
#define INTERNAL_ERRORS_MAX 3

#define FAILURES_WHILE_STOPPING_MAX 3
#define BACK_OFF_WHILE_STOPPING_NS (50 * SW_MILLISECOND)
#define JOIN_GRACE_NS (250 * SW_MILLISECOND)

typedef struct queued_batch {
    struct queued_batch *next;
    void *body;
    size_t size;
    uint64_t number;
    uint64_t samples;
    uint64_t reported_drops;
    int64_t expiry_ns;
    unsigned internal_errors;
} queued_batch;

struct sw_uploader {
    sw_worker worker;
    sw_carrier *transport;
    _Atomic int64_t stop_deadline_ns; /* SW_NEVER until stop is called */
    bool joined;

    /* The worker's lock guards the rest. Only the thread removes `first`, which it may be sending. */
    queued_batch *first;
    queued_batch *last;
    size_t queued_bytes;
    uint64_t batches_numbered;
    int64_t back_off_ns;
    int64_t back_off_until_ns;
    int64_t retry_after_until_ns;
    unsigned failures_while_stopping;
    sw_upload_totals totals;
    char problem[SW_DETAIL_SIZE]; /* of the latest attempt that failed */
};

static void count_lost(sw_uploader *uploader, uint64_t samples, uint64_t reported_drops)
{
    uploader->totals.lost_batches++;
    uploader->totals.lost_samples += samples;
    uploader->totals.unreported_drops += samples + reported_drops;
}

/* Removes the batch after `previous`, or the first if that is NULL. */
static void settle(sw_uploader *uploader, queued_batch *previous, bool delivered)
{
    queued_batch **link = previous ? &previous->next : &uploader->first;
    queued_batch *batch = *link;
    *link = batch->next;
    if (!batch->next)
        uploader->last = previous;
    uploader->queued_bytes -= sizeof *batch + batch->size;
    if (delivered)
        uploader->totals.delivered_samples += batch->samples;
    else
        count_lost(uploader, batch->samples, batch->reported_drops);
    free(batch->body);
    free(batch);
    sw_worker_notify(&uploader->worker);
}

static bool is_worth_retrying(queued_batch *batch, long status)
{
    if (status == 0 || status == 408 || status == 429 || (status >= 502 && status <= 504))
        return true;
    return status >= 500 && ++batch->internal_errors < INTERNAL_ERRORS_MAX;
}

static int64_t random_below(int64_t limit)
{
    return limit > 0 ? (int64_t)(sw_random() % (uint64_t)limit) : 0;
}

/* The random parts keep a fleet that lost its collector from coming back in step. */
static void plan_retry(sw_uploader *uploader, const sw_answer *reply)
{
    int64_t now = sw_now();
    uploader->back_off_ns =
        uploader->back_off_ns ? sw_earlier(2 * uploader->back_off_ns, BACK_OFF_MAX_NS) : BACK_OFF_FIRST_NS;
    uploader->back_off_until_ns = now + uploader->back_off_ns / 2 + random_below(uploader->back_off_ns / 2);
    uploader->retry_after_until_ns = now + reply->retry_after_ns + random_below(reply->retry_after_ns / 4);
    if (uploader->stop_deadline_ns != SW_NEVER) {
        uploader->failures_while_stopping++;
        uploader->back_off_until_ns = now + BACK_OFF_WHILE_STOPPING_NS;
    }
}

static void send_first(sw_uploader *uploader)
{
    queued_batch *batch = uploader->first;
    sw_answer reply;
    sw_worker_unlock(&uploader->worker);
    uploader->transport->send(uploader->transport, batch->body, batch->size, &uploader->stop_deadline_ns, &reply);
    sw_worker_lock(&uploader->worker);

    bool delivered = reply.status >= 200 && reply.status < 300;
    if (!delivered) {
        uploader->totals.failed_attempts++;
        snprintf(uploader->problem, sizeof uploader->problem, "%s", reply.detail);
    }
    if (!delivered && is_worth_retrying(batch, reply.status)) {
        plan_retry(uploader, &reply);
    } else {
        uploader->back_off_ns = 0;
        settle(uploader, NULL, delivered);
    }
}

static bool should_end(const sw_uploader *uploader)
{
    int64_t deadline = uploader->stop_deadline_ns;
    return deadline != SW_NEVER &&
           (!uploader->first || sw_now() >= deadline || uploader->retry_after_until_ns >= deadline ||
            uploader->failures_while_stopping >= FAILURES_WHILE_STOPPING_MAX);
}

static void *run(void *argument)
{
    sw_uploader *uploader = argument;
    sw_isolate_descriptors();
    sw_worker_lock(&uploader->worker);
    uploader->totals.thread_id = gettid();
    while (!should_end(uploader)) {
        int64_t due = uploader->back_off_until_ns > uploader->retry_after_until_ns ? uploader->back_off_until_ns
                                                                                   : uploader->retry_after_until_ns;
        if (!uploader->first || sw_now() < due)
            sw_worker_wait(&uploader->worker, sw_earlier(uploader->first ? due : SW_NEVER, uploader->stop_deadline_ns));
        else if (sw_now() > uploader->first->expiry_ns)
            settle(uploader, NULL, false);
        else
            send_first(uploader);
        uploader->totals.cpu_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    }
    while (uploader->first)
        settle(uploader, NULL, false);
    sw_worker_unlock(&uploader->worker);
    uploader->transport->destroy(uploader->transport);
    sw_worker_finish(&uploader->worker);
    return NULL;
}

sw_result sw_uploader_start(sw_carrier *transport, sw_uploader **uploader)
{
    sw_uploader *created = calloc(1, sizeof *created);
    if (created) {
        created->transport = transport;
        created->stop_deadline_ns = SW_NEVER;
    }
    if (!created || !sw_worker_start(&created->worker, "sw-upload", run, created)) {
        transport->destroy(transport);
        free(created);
        return SW_FAILURE(SW_RESULT_NO_RESOURCES, "cannot start the upload thread");
    }
    *uploader = created;
    return SW_RESULT_OK;
}

void sw_uploader_enqueue(sw_uploader *uploader, sw_bytes *body, uint64_t samples, uint64_t reported_drops)
{
    size_t size = body->size;
    queued_batch *batch = size ? malloc(sizeof *batch) : NULL;
    if (batch)
        *batch = (queued_batch){.body = sw_bytes_take(body),
                                .size = size,
                                .samples = samples,
                                .reported_drops = reported_drops,
                                .expiry_ns = sw_now() + BATCH_AGE_MAX_NS};
    sw_bytes_free(body);

    sw_worker_lock(&uploader->worker);
    if (batch) {
        batch->number = ++uploader->batches_numbered;
        *(uploader->last ? &uploader->last->next : &uploader->first) = batch;
        uploader->last = batch;
        uploader->queued_bytes += sizeof *batch + size;
        while (uploader->queued_bytes > SW_UPLOAD_QUEUE_BYTES_MAX && uploader->first->next)
            settle(uploader, uploader->first, false);
        sw_worker_notify(&uploader->worker);
    } else {
        count_lost(uploader, samples, reported_drops);
        snprintf(uploader->problem, sizeof uploader->problem, "out of memory");
    }
    sw_worker_unlock(&uploader->worker);
}

sw_upload_totals sw_uploader_totals(sw_uploader *uploader)
{
    sw_worker_lock(&uploader->worker);
    sw_upload_totals totals = uploader->totals;
    sw_worker_unlock(&uploader->worker);
    return totals;
}

static bool is_settled(const sw_uploader *uploader, uint64_t number)
{
    return !uploader->first || uploader->first->number > number;
}

sw_result sw_uploader_flush(sw_uploader *uploader, uint64_t lost_batches, int64_t deadline_ns)
{
    sw_worker_lock(&uploader->worker);
    uint64_t number = uploader->batches_numbered;
    uint64_t failed_attempts = uploader->totals.failed_attempts;
    bool was_failing = uploader->back_off_ns != 0;
    uploader->back_off_until_ns = 0;
    sw_worker_notify(&uploader->worker);
    while (!is_settled(uploader, number) && sw_worker_wait(&uploader->worker, deadline_ns))
        continue;

    sw_result result = SW_RESULT_OK;
    bool lost = uploader->totals.lost_batches > lost_batches;
    if (lost || !is_settled(uploader, number)) {
        bool explained =
            *uploader->problem && (lost || was_failing || uploader->totals.failed_attempts > failed_attempts);
        result = SW_FAILURE(SW_RESULT_UNDELIVERED, "%s",
                            explained ? uploader->problem : "no answer from the collector in the time allowed");
    }
    sw_worker_unlock(&uploader->worker);
    return result;
}

sw_result sw_uploader_stop(sw_uploader *uploader, uint64_t lost_batches, int64_t deadline_ns)
{
    uploader->stop_deadline_ns = deadline_ns;
    sw_result result = sw_uploader_flush(uploader, lost_batches, deadline_ns);
    uploader->joined = sw_worker_join(&uploader->worker, deadline_ns + JOIN_GRACE_NS);
    return result;
}

void sw_uploader_destroy(sw_uploader *uploader)
{
    if (uploader && uploader->joined)
        free(uploader);
}
