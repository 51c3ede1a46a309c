/* What each receiver has yet to be told.
 *
 * The queue is the findings themselves. Each counts its events, and notes the last that each receiver took. So an event
 * is durable with the change that caused it, and the queue is bounded as the findings are. A receiver that has fallen
 * behind on one gets the `closed` that it is owed, and then the latest `opened` and `closed`. */
#pragma once

#include "watch/findings/findings.h"

#define SW_EVENT_BATCH_MAX 64
/* A batch must be sent, or given up, within this time of being taken. */
#define SW_BATCH_TIME_MAX (30 * SW_SECOND)

typedef struct {
    uint64_t id;
    sw_selector *selector;
    int64_t started_ns;
    uint64_t sender; /* in a cluster, random for this process; or else 0 */
} sw_queue_reader;

typedef struct {
    sw_finding_record finding; /* in the state that the event gave it */
    uint32_t number;
} sw_finding_event;

static inline bool sw_event_is_opened(const sw_finding_event *event)
{
    return event->number % 2;
}

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_finding_event) events;
    size_t waiting_count; /* these and the rest */
    int64_t oldest_ns;    /* of those */
    sw_arena memory;
} sw_event_batch;

/* Fills an empty batch with the oldest events; with none while another process sends to this receiver. It does no work
 * while the tenant's document has the revision `*idle_revision`, which it sets when nothing waits. */
sw_status sw_queue_take(sw_findings *findings, sw_slice tenant, const sw_queue_reader *reader, uint64_t *idle_revision,
                        sw_event_batch *batch, sw_error *error);

/* The same with an `opened` for each finding that the receiver rightly knows as open, however many they are. */
sw_status sw_queue_take_open(sw_findings *findings, sw_slice tenant, const sw_queue_reader *reader,
                             sw_event_batch *batch, sw_error *error);

/* Notes that the receiver has taken the batch's first events. */
sw_status sw_queue_finish(sw_findings *findings, sw_slice tenant, const sw_queue_reader *reader,
                          const sw_event_batch *batch, size_t count, sw_error *error);

void sw_event_batch_free(sw_event_batch *batch);
