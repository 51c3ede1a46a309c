#include "watch/findings/queue.h"

#include "base/clock.h"
#include "watch/findings/documents.h"

#define LEASE_TIME (2 * SW_BATCH_TIME_MAX)
/* A receiver is noted only once there is something to tell it, and a kill may come between the two. */
#define NEW_RECEIVER_REACH SW_HOUR
#define RECEIVERS_MAX 1024

typedef Stackwell__Findings__Receiver receiver_record;
typedef Stackwell__Findings__Delivery delivery_record;

typedef struct {
    const sw_queue_reader *reader;
    uint64_t *idle_revision; /* NULL to take those that are open */
    sw_event_batch *batch;
    SW_VEC(sw_finding_event) due; /* they borrow from the document */
} taking;

static receiver_record *find_receiver(const sw_findings_draft *draft, uint64_t id)
{
    for (size_t i = 0; i < draft->tenant->n_receivers; i++) {
        if (draft->tenant->receivers[i]->id == id)
            return draft->tenant->receivers[i];
    }
    return NULL;
}

static delivery_record *find_delivery(const sw_finding_record *finding, uint64_t receiver)
{
    for (size_t i = 0; i < finding->n_deliveries; i++) {
        if (finding->deliveries[i]->receiver == receiver)
            return finding->deliveries[i];
    }
    return NULL;
}

static bool add_due(taking *job, const sw_finding_record *finding, uint32_t number)
{
    sw_finding_event event = {*finding, number};
    if (sw_event_is_opened(&event)) {
        event.finding.over_ns = 0;
        event.finding.is_muted = false;
    } else if (sw_finding_get_state(finding) == SW_STATE_OPEN) {
        event.finding.over_ns = finding->last_event_ns;
    }
    return SW_VEC_PUSH(&job->due, event);
}

static sw_status add_events(taking *job, const sw_finding_record *finding, int64_t since_ns, sw_error *error)
{
    const delivery_record *delivery = find_delivery(finding, job->reader->id);
    uint32_t taken = delivery ? delivery->event : 0;
    uint32_t last = finding->event_count;
    if (!job->idle_revision)
        return taken != last || last % 2 == 0 || add_due(job, finding, last) ? SW_OK : SW_FAIL_MEMORY(error);
    if (taken >= last)
        return SW_OK;
    if (taken % 2 && !add_due(job, finding, ++taken))
        return SW_FAIL_MEMORY(error);
    /* One that is muted or erased is not opened any more. It is closed all the same, since its `opened` may have
     * arrived without being noted, unless that was before the receiver was added. */
    bool is_only_closed = finding->is_muted || finding->is_erased;
    int64_t closed_since_ns = since_ns + (is_only_closed ? NEW_RECEIVER_REACH : 0);
    bool is_wanted = taken < last && (last % 2 || finding->last_event_ns >= closed_since_ns);
    if (is_wanted)
        SW_TRY(sw_finding_matches(finding, job->reader->selector, &is_wanted, error));
    uint32_t first = is_only_closed ? last : (last - 1) | 1;
    for (uint32_t number = first; is_wanted && number <= last; number++) {
        if (!add_due(job, finding, number))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static int compare_events(const void *left, const void *right)
{
    const sw_finding_event *a = left;
    const sw_finding_event *b = right;
    int order = SW_ORDER(a->finding.last_event_ns, b->finding.last_event_ns);
    if (!order)
        order = sw_finding_compare_costs(&a->finding, &b->finding);
    return order ? order : SW_ORDER(a->number, b->number);
}

static receiver_record *add_receiver(sw_findings_draft *draft, uint64_t id, int64_t since_ns)
{
    if (draft->tenant->n_receivers >= RECEIVERS_MAX) {
        draft->tenant->receivers++;
        draft->tenant->n_receivers--;
    }
    receiver_record *receiver = SW_FINDINGS_APPEND(draft, draft->tenant, receivers, receiver);
    if (receiver) {
        receiver->id = id;
        receiver->since_ns = since_ns;
    }
    return receiver;
}

/* The lease is written into the revision that the events came from, so no process sends from an old one under it. */
static bool take_lease(sw_findings_draft *draft, receiver_record *receiver, uint64_t sender)
{
    int64_t left_ns = receiver->lease_end_ns - draft->now_ns;
    if (receiver->sender != sender && left_ns > 0 && left_ns <= 2 * LEASE_TIME)
        return false;
    if (receiver->sender != sender || left_ns < SW_BATCH_TIME_MAX) {
        draft->is_changed = true;
        receiver->sender = sender;
        receiver->lease_end_ns = draft->now_ns + LEASE_TIME;
    }
    return true;
}

static sw_status take(void *context, sw_findings_draft *draft, sw_error *error)
{
    taking *job = context;
    const sw_queue_reader *reader = job->reader;
    sw_event_batch *batch = job->batch;
    sw_event_batch_free(batch);
    job->due.count = 0;
    if (job->idle_revision && *job->idle_revision == draft->revision)
        return SW_OK;
    receiver_record *receiver = find_receiver(draft, reader->id);
    int64_t since_ns = receiver ? receiver->since_ns : reader->started_ns - NEW_RECEIVER_REACH;
    for (size_t i = 0; i < draft->tenant->n_findings; i++)
        SW_TRY(add_events(job, draft->tenant->findings[i], since_ns, error));
    if (job->due.count == 0) {
        if (job->idle_revision)
            *job->idle_revision = draft->revision;
        return SW_OK;
    }
    receiver = receiver ? receiver : add_receiver(draft, reader->id, since_ns);
    if (!receiver)
        return SW_FAIL_MEMORY(error);
    if (reader->sender && !take_lease(draft, receiver, reader->sender))
        return SW_OK;

    SW_VEC_SORT(&job->due, compare_events);
    batch->waiting_count = job->due.count;
    batch->oldest_ns = job->due.items[0].finding.last_event_ns;
    for (size_t i = 0; i < job->due.count && (!job->idle_revision || i < SW_EVENT_BATCH_MAX); i++) {
        sw_finding_event copy = {.number = job->due.items[i].number};
        if (!sw_finding_copy(&job->due.items[i].finding, &batch->memory, &copy.finding) ||
            !SW_VEC_PUSH(&batch->events, copy))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

sw_status sw_queue_take(sw_findings *findings, sw_slice tenant, const sw_queue_reader *reader, uint64_t *idle_revision,
                        sw_event_batch *batch, sw_error *error)
{
    taking job = {.reader = reader, .batch = batch};
    job.idle_revision = idle_revision;
    sw_status status = sw_findings_use(findings, tenant, take, &job, error);
    SW_VEC_FREE(&job.due);
    return status;
}

sw_status sw_queue_take_open(sw_findings *findings, sw_slice tenant, const sw_queue_reader *reader,
                             sw_event_batch *batch, sw_error *error)
{
    return sw_queue_take(findings, tenant, reader, NULL, batch, error);
}

typedef struct {
    uint64_t receiver;
    const sw_finding_event *events;
    size_t count;
} finishing;

static sw_status finish(void *context, sw_findings_draft *draft, sw_error *error)
{
    const finishing *job = context;
    for (size_t i = 0; i < job->count; i++) {
        const sw_finding_event *event = &job->events[i];
        sw_finding_record *finding = sw_findings_find(draft, event->finding.id);
        if (!finding || finding->found_ns != event->finding.found_ns)
            continue;
        delivery_record *delivery = find_delivery(finding, job->receiver);
        delivery = delivery ? delivery : SW_FINDINGS_APPEND(draft, finding, deliveries, delivery);
        if (!delivery)
            return SW_FAIL_MEMORY(error);
        draft->is_changed = true;
        delivery->receiver = job->receiver;
        delivery->event = SW_MAX(delivery->event, event->number);
    }
    return SW_OK;
}

sw_status sw_queue_finish(sw_findings *findings, sw_slice tenant, const sw_queue_reader *reader,
                          const sw_event_batch *batch, size_t count, sw_error *error)
{
    return sw_findings_use(findings, tenant, finish, &(finishing){reader->id, batch->events.items, count}, error);
}

void sw_event_batch_free(sw_event_batch *batch)
{
    SW_VEC_FREE(&batch->events);
    sw_arena_free(&batch->memory);
    *batch = (sw_event_batch){0};
}
