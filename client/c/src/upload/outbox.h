/* The batches that wait to be sent, and the rules for when to try, try again, and give up. It has no thread and reads
 * no clock for those rules: the caller says what time it is, by sw_now(). One thread at a time uses it. */
#pragma once

#include "base/result.h"
#include "upload/spool.h"

/* Of memory. A batch that is in the spool takes only its entry here. */
#define SW_UPLOAD_QUEUE_BYTES_MAX ((size_t)2 << 20)

typedef struct sw_queued_batch sw_queued_batch;

typedef struct {
    uint32_t sender; /* which of the processes that share the outbox the reply's orders are for */
    bool is_crash;   /* it is the last to make room in the spool */
} sw_batch_origin;

typedef struct {
    sw_queued_batch *first;
    sw_queued_batch *last;
} sw_batch_queue;

typedef struct {
    uint64_t delivered_samples;
    uint64_t lost_samples;
    sw_losses unreported; /* all that went with lost batches, which later ones must tell the collector */
    uint64_t lost_batches;
    uint64_t failed_attempts;
    uint64_t refused_adopted; /* batches of other processes that the collector will not take */
    uint64_t left_in_spool;   /* batches, once it is closed */

    uint64_t batches_added;
    uint64_t batches_settled;     /* each of the first so many was delivered or given up */
    uint64_t handed_over;         /* the first so many are left to a supervisor; the caller sets it */
    bool has_adopted;             /* batches of other processes are waiting too */
    bool is_failing;              /* the latest attempt is to be repeated */
    char problem[SW_DETAIL_SIZE]; /* of the latest attempt that failed */
} sw_outbox_report;

/* Set `spool` and zero the rest. */
typedef struct {
    sw_spool *spool; /* or NULL */
    sw_batch_queue own;
    sw_batch_queue adopted;
    sw_bytes idle;
    size_t queued_bytes;
    size_t unspooled_count;
    const sw_queued_batch *sending;

    int64_t back_off_ns;
    int64_t back_off_until_ns; /* the caller may bring this forward */
    int64_t retry_after_until_ns;
    sw_outbox_report report;
} sw_outbox;

typedef struct {
    const void *body;
    size_t size;
    bool is_own; /* this process made it */
    uint32_t sender;

    sw_batch_queue *queue; /* NULL for an idle batch */
    sw_queued_batch *batch;
    sw_bytes loaded;
    bool was_in_doubt;
} sw_outbox_attempt;

/* Takes over the body. An empty one stands for a batch that could not be encoded. When the spool or the memory is full,
 * the oldest batches go. */
void sw_outbox_add(sw_outbox *outbox, sw_bytes *body, sw_batch_tally tally, sw_batch_origin origin);

/* Takes over a body with no records in it. It replaces the previous such one, and is tried once. */
void sw_outbox_add_idle(sw_outbox *outbox, sw_bytes *body);

/* Queues what ended processes have left in the spool, behind this process's own batches. */
void sw_outbox_adopt(sw_outbox *outbox, bool finally);

/* When the next attempt may begin. SW_NEVER if nothing waits. */
int64_t sw_outbox_due(const sw_outbox *outbox);

/* False if nothing is to be sent now. Otherwise the body stays valid, whatever is added, until the attempt ends. */
bool sw_outbox_begin(sw_outbox *outbox, int64_t now_ns, sw_outbox_attempt *attempt);

/* True if the batch was delivered. */
bool sw_outbox_end(sw_outbox *outbox, sw_outbox_attempt *attempt, const sw_reply *reply, int64_t now_ns);

sw_outbox_report sw_outbox_describe(const sw_outbox *outbox);

/* Batches in the spool stay there, and the others are lost. It can still be described. */
void sw_outbox_close(sw_outbox *outbox);
