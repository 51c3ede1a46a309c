#include "upload/outbox.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/system.h"

#define BACK_OFF_FIRST_NS (500 * SW_MILLISECOND)
#define BACK_OFF_MAX_NS (30 * SW_SECOND)
#define RETRY_AFTER_MAX_NS (300 * SW_SECOND)

/* The collector recognises a repeated batch for an hour. Later than this, one that it may have could count twice. */
#define DOUBT_MAX_NS (3000 * SW_SECOND)

/* An internal error may be this batch's doing, and it must not hold up the others. */
#define INTERNAL_ERRORS_MAX 3

struct sw_queued_batch {
    sw_queued_batch *next;
    void *body; /* NULL if it is in the spool */
    size_t size;
    sw_spool_file file;
    sw_batch_tally tally;
    uint32_t sender;
    uint64_t number;
    unsigned internal_errors;
};

static void count_unreported(sw_outbox *outbox, sw_batch_tally tally)
{
    outbox->report.unreported.samples += tally.samples + tally.besides.samples;
    outbox->report.unreported.spans += tally.besides.spans;
    outbox->report.unreported.other += tally.besides.other;
}

static void count_lost(sw_outbox *outbox, sw_batch_tally tally)
{
    outbox->report.lost_batches++;
    outbox->report.lost_samples += tally.samples;
    count_unreported(outbox, tally);
}

static void append(sw_outbox *outbox, sw_batch_queue *queue, sw_queued_batch *batch)
{
    *(queue->last ? &queue->last->next : &queue->first) = batch;
    queue->last = batch;
    outbox->queued_bytes += sizeof *batch + batch->size;
    outbox->unspooled_count += batch->body != NULL;
}

/* Takes out the batch after `previous`, or the first if that is NULL. Its file stays. */
static void forget(sw_outbox *outbox, sw_batch_queue *queue, sw_queued_batch *previous)
{
    sw_queued_batch **link = previous ? &previous->next : &queue->first;
    sw_queued_batch *batch = *link;
    *link = batch->next;
    if (!batch->next)
        queue->last = previous;
    outbox->queued_bytes -= sizeof *batch + batch->size;
    outbox->unspooled_count -= batch->body != NULL;
    free(batch->body);
    free(batch);
}

/* What another process recorded is not among this one's totals, but the collector is still told of its loss. */
static void settle(sw_outbox *outbox, sw_batch_queue *queue, sw_queued_batch *previous, bool delivered)
{
    const sw_queued_batch *batch = previous ? previous->next : queue->first;
    if (queue == &outbox->adopted)
        count_unreported(outbox, delivered ? (sw_batch_tally){0} : batch->tally);
    else if (delivered)
        outbox->report.delivered_samples += batch->tally.samples;
    else
        count_lost(outbox, batch->tally);
    if (!batch->body)
        sw_spool_remove(outbox->spool, &batch->file);
    forget(outbox, queue, previous);
}

static void drop_if_queued(sw_outbox *outbox, sw_batch_queue *queue, const sw_spool_file *file)
{
    sw_queued_batch *previous = NULL;
    for (sw_queued_batch *batch = queue->first; batch; previous = batch, batch = batch->next) {
        if (!batch->body && batch->file.time_unix_ns == file->time_unix_ns && batch != outbox->sending) {
            settle(outbox, queue, previous, false);
            return;
        }
    }
}

static bool move_to_spool(sw_outbox *outbox, const sw_bytes *body, sw_queued_batch *batch)
{
    sw_bytes deleted = {0};
    bool saved = sw_spool_save(outbox->spool, body, batch->tally, &batch->file, &deleted);
    const sw_spool_file *files = deleted.data;
    for (size_t at = 0; at < deleted.size / sizeof *files; at++) {
        if (sw_spool_owners_equal(&files[at].owner, &outbox->spool->owner)) {
            drop_if_queued(outbox, &outbox->own, &files[at]);
            drop_if_queued(outbox, &outbox->adopted, &files[at]);
        } else {
            outbox->report.unreported.samples += files[at].samples;
        }
    }
    sw_bytes_free(&deleted);
    return saved;
}

void sw_outbox_add(sw_outbox *outbox, sw_bytes *body, sw_batch_tally tally, sw_batch_origin origin)
{
    sw_queued_batch *batch = body->size ? calloc(1, sizeof *batch) : NULL;
    if (batch) {
        batch->tally = tally;
        batch->sender = origin.sender;
        batch->file.kind = origin.is_crash ? SW_SPOOL_CRASH : SW_SPOOL_BATCH;
        batch->number = ++outbox->report.batches_added;
        if (!outbox->spool || !move_to_spool(outbox, body, batch)) {
            batch->size = body->size;
            batch->body = sw_bytes_take(body);
        }
        append(outbox, &outbox->own, batch);
        sw_bytes_free(&outbox->idle);
    } else {
        count_lost(outbox, tally);
        snprintf(outbox->report.problem, sizeof outbox->report.problem, "out of memory");
    }
    sw_bytes_free(body);
    /* The first may be on its way. */
    while (outbox->queued_bytes > SW_UPLOAD_QUEUE_BYTES_MAX && outbox->own.first && outbox->own.first->next)
        settle(outbox, &outbox->own, outbox->own.first, false);
}

void sw_outbox_add_idle(sw_outbox *outbox, sw_bytes *body)
{
    sw_bytes_free(&outbox->idle);
    outbox->idle = *body;
    *body = (sw_bytes){0};
}

void sw_outbox_adopt(sw_outbox *outbox, bool finally)
{
    sw_bytes adopted = {0};
    sw_spool_adopt(outbox->spool, finally, &adopted);
    const sw_spool_file *files = adopted.data;
    /* Crash reports first. */
    for (int kind = SW_SPOOL_CRASH; kind >= SW_SPOOL_BATCH; kind--) {
        for (size_t at = 0; at < adopted.size / sizeof *files; at++) {
            sw_queued_batch *batch = (int)files[at].kind == kind ? calloc(1, sizeof *batch) : NULL;
            if (!batch)
                continue;
            batch->file = files[at];
            batch->tally.samples = files[at].samples;
            append(outbox, &outbox->adopted, batch);
        }
    }
    sw_bytes_free(&adopted);
}

int64_t sw_outbox_due(const sw_outbox *outbox)
{
    if (!outbox->own.first && !outbox->adopted.first && !outbox->idle.size)
        return SW_NEVER;
    return sw_later(outbox->back_off_until_ns, outbox->retry_after_until_ns);
}

static void set_doubt(const sw_outbox *outbox, sw_queued_batch *batch, int64_t since_unix_ns)
{
    batch->tally.in_doubt_since_unix_ns = since_unix_ns;
    if (!batch->body)
        sw_spool_set_doubt(outbox->spool, &batch->file, since_unix_ns);
}

static bool begin_first(sw_outbox *outbox, sw_batch_queue *queue, int64_t now_ns, sw_outbox_attempt *attempt)
{
    sw_queued_batch *batch = queue->first;
    *attempt =
        (sw_outbox_attempt){batch->body, batch->size, queue == &outbox->own, batch->sender, queue, .batch = batch};
    int64_t unix_ns = sw_clock_read(CLOCK_REALTIME) + (now_ns - sw_now());
    bool present = batch->body || sw_spool_load(outbox->spool, &batch->file, &attempt->loaded, &batch->tally);
    attempt->was_in_doubt = batch->tally.in_doubt_since_unix_ns != 0;
    if (!present || (attempt->was_in_doubt && batch->tally.in_doubt_since_unix_ns < unix_ns - DOUBT_MAX_NS)) {
        sw_bytes_free(&attempt->loaded);
        settle(outbox, queue, NULL, false);
        return false;
    }
    if (!batch->body) {
        attempt->body = attempt->loaded.data;
        attempt->size = attempt->loaded.size;
    }
    /* Beforehand, because the process may die during the attempt. */
    if (!attempt->was_in_doubt)
        set_doubt(outbox, batch, unix_ns);
    outbox->sending = batch;
    return true;
}

bool sw_outbox_begin(sw_outbox *outbox, int64_t now_ns, sw_outbox_attempt *attempt)
{
    while (sw_outbox_due(outbox) <= now_ns) {
        if (!outbox->own.first && outbox->idle.size) {
            *attempt = (sw_outbox_attempt){outbox->idle.data, outbox->idle.size, true, .loaded = outbox->idle};
            outbox->idle = (sw_bytes){0};
            return true;
        }
        if (begin_first(outbox, outbox->own.first ? &outbox->own : &outbox->adopted, now_ns, attempt))
            return true;
    }
    return false;
}

static bool is_certainly_not_stored(int status)
{
    return status == SW_STATUS_NOT_SENT || status == 408 || status == 429 || status == 503;
}

static bool is_worth_retrying(sw_queued_batch *batch, int status)
{
    if (is_certainly_not_stored(status) || status == SW_STATUS_NO_ANSWER || status == 502 || status == 504)
        return true;
    return status >= 500 && batch && ++batch->internal_errors < INTERNAL_ERRORS_MAX;
}

static int64_t random_below(int64_t limit)
{
    return limit > 0 ? (int64_t)(sw_random() % (uint64_t)limit) : 0;
}

/* The random parts keep a fleet that lost its collector from coming back in step. */
static void plan_retry(sw_outbox *outbox, const sw_reply *reply, int64_t now_ns)
{
    int64_t retry_after_ns = sw_earlier(reply->retry_after_ms * SW_MILLISECOND, RETRY_AFTER_MAX_NS);
    outbox->back_off_ns =
        outbox->back_off_ns ? sw_earlier(2 * outbox->back_off_ns, BACK_OFF_MAX_NS) : BACK_OFF_FIRST_NS;
    outbox->back_off_until_ns = now_ns + outbox->back_off_ns / 2 + random_below(outbox->back_off_ns / 2);
    outbox->retry_after_until_ns = now_ns + retry_after_ns + random_below(retry_after_ns / 4);
}

/* The collector's words are kept as printable ASCII. */
static void note_failure(sw_outbox_report *report, const sw_reply *reply)
{
    report->failed_attempts++;
    if (reply->status > 0)
        snprintf(report->problem, sizeof report->problem, "the collector answered %d %.400s", reply->status,
                 reply->text);
    else
        snprintf(report->problem, sizeof report->problem, "no answer from the collector: %.400s", reply->text);
    for (char *at = report->problem; *at; at++) {
        if (*at < ' ' || *at > '~')
            *at = ' ';
    }
}

bool sw_outbox_end(sw_outbox *outbox, sw_outbox_attempt *attempt, const sw_reply *reply, int64_t now_ns)
{
    sw_bytes_free(&attempt->loaded);
    outbox->sending = NULL;
    /* 409: it has another version of this batch, such as its draft. */
    bool delivered = (reply->status >= 200 && reply->status < 300) || reply->status == 409;
    if (!delivered)
        note_failure(&outbox->report, reply);
    if (!delivered && is_worth_retrying(attempt->batch, reply->status)) {
        plan_retry(outbox, reply, now_ns);
        if (attempt->batch && !attempt->was_in_doubt && is_certainly_not_stored(reply->status))
            set_doubt(outbox, attempt->batch, 0);
    } else {
        outbox->back_off_ns = 0;
        outbox->report.refused_adopted += !delivered && attempt->queue == &outbox->adopted;
        if (attempt->batch)
            settle(outbox, attempt->queue, NULL, delivered);
    }
    return delivered;
}

sw_outbox_report sw_outbox_describe(const sw_outbox *outbox)
{
    sw_outbox_report report = outbox->report;
    report.batches_settled = outbox->own.first ? outbox->own.first->number - 1 : report.batches_added;
    report.has_adopted = outbox->adopted.first != NULL;
    report.is_failing = outbox->back_off_ns != 0;
    return report;
}

void sw_outbox_close(sw_outbox *outbox)
{
    while (outbox->own.first) {
        if (outbox->own.first->body)
            count_lost(outbox, outbox->own.first->tally);
        else
            outbox->report.left_in_spool++;
        forget(outbox, &outbox->own, NULL);
    }
    for (; outbox->adopted.first; outbox->report.left_in_spool++)
        forget(outbox, &outbox->adopted, NULL);
    sw_bytes_free(&outbox->idle);
}
