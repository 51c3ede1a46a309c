#include "record/waits.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/system.h"
#include "record/lock_hooks.h"
#include "record/wire.h"

#define HELD_UP_BY_MAX 8

static sw_lock_interval interval_of(const sw_sample_facts *facts)
{
    return (sw_lock_interval){facts->contention.mutex, facts->thread_id, facts->time_ns,
                              facts->time_ns + facts->contention.duration_ns};
}

static int64_t overlap_ns(const sw_lock_interval *left, const sw_lock_interval *right)
{
    int64_t start_ns = left->start_ns > right->start_ns ? left->start_ns : right->start_ns;
    return sw_earlier(left->end_ns, right->end_ns) - start_ns;
}

void sw_waits_add_release(sw_waits *waits, const sw_sample *release)
{
    sw_release *kept = &waits->releases[waits->release_count++ % SW_RECENT_WAIT_COUNT];
    kept->addresses.size = 0;
    kept->addresses.failed = false;
    bool copied = sw_bytes_append(&kept->addresses, release->stack.addresses, release->stack.depth * sizeof(uint64_t));
    kept->interval = copied ? interval_of(&release->facts) : (sw_lock_interval){0};
    kept->stack = release->stack;
    kept->stack.addresses = kept->addresses.data;
}

static const sw_release *find_release(const sw_waits *waits, const sw_lock_interval *wait)
{
    const sw_release *best = NULL;
    int64_t best_ns = 0;
    for (const sw_release *release = waits->releases; release < waits->releases + SW_RECENT_WAIT_COUNT; release++) {
        if (release->interval.mutex == wait->mutex && overlap_ns(&release->interval, wait) > best_ns) {
            best = release;
            best_ns = overlap_ns(&release->interval, wait);
        }
    }
    return best;
}

/* The holder's wait for this same mutex came before it held it, and is no part of a chain. */
static size_t find_holders_waits(const sw_waits *waits, const sw_lock_interval *wait, const sw_lock_interval *held,
                                 uint64_t ids[HELD_UP_BY_MAX])
{
    size_t count = 0;
    for (uint64_t id = waits->wait_count;
         id > waits->waits_before_batch && id + SW_RECENT_WAIT_COUNT > waits->wait_count && count < HELD_UP_BY_MAX;
         id--) {
        const sw_lock_interval *other = &waits->waits[id % SW_RECENT_WAIT_COUNT];
        if (other->thread_id == held->thread_id && other->mutex != wait->mutex && overlap_ns(other, wait) > 0 &&
            overlap_ns(other, held) > 0)
            ids[count++] = id;
    }
    return count;
}

static uint32_t lock_name(sw_batch *batch, uintptr_t mutex)
{
    char address[sizeof "0x" + 2 * sizeof mutex];
    snprintf(address, sizeof address, "0x%" PRIxPTR, mutex);
    const char *name = sw_mutex_name(mutex);
    return sw_batch_string(batch, name ? name : address);
}

void sw_waits_add_wait(sw_waits *waits, const sw_sample *wait, sw_batch *batch)
{
    const sw_contention *facts = &wait->facts.contention;
    sw_lock_interval interval = interval_of(&wait->facts);
    Stackwell__V1__Wait row = STACKWELL__V1__WAIT__INIT;
    Stackwell__V1__Wait__Party waiter = STACKWELL__V1__WAIT__PARTY__INIT;
    Stackwell__V1__Wait__Party holder = STACKWELL__V1__WAIT__PARTY__INIT;
    uint64_t held_up_by[HELD_UP_BY_MAX];
    row.waiter = &waiter;
    row.holder = &holder;
    row.held_up_by = held_up_by;
    SW_SET(waiter, track, sw_batch_thread_track(batch, interval.thread_id));
    SW_SET(waiter, stack, sw_batch_stack_of(batch, &wait->stack));

    const sw_release *release = find_release(waits, &interval);
    SW_SET_UNLESS_ZERO(holder, track,
                       sw_batch_thread_track(batch, release ? release->interval.thread_id : facts->holder_id));
    if (release) {
        SW_SET(holder, stack, sw_batch_stack_of(batch, &release->stack));
        row.n_held_up_by = find_holders_waits(waits, &interval, &release->interval, held_up_by);
    } else if (facts->holder_site) {
        /* The hold was short, and the rest of the wait went in waking up. The address can stand in for a hash. */
        uint64_t address = facts->holder_site - 1;
        SW_SET(holder, stack, sw_batch_stack_of(batch, &(sw_stack){&address, 1, address, true}));
    }

    SW_SET(row, id, ++waits->wait_count);
    waits->waits[row.id % SW_RECENT_WAIT_COUNT] = interval;
    SW_SET(row, time_ns, interval.start_ns - batch->start_ns);
    SW_SET(row, duration_ns, facts->duration_ns);
    SW_SET(row, lock, lock_name(batch, facts->mutex));
    SW_SET(row, earlier_waiters, facts->earlier_waiters);
    SW_SET_UNLESS_ZERO(row, attributes, sw_batch_labels(batch, wait->labels));
    SW_WIRE_ROW(&batch->timeline, waits, row);
    batch->has_waits = true;
    batch->other_count++;
}

void sw_waits_begin_batch(sw_waits *waits)
{
    waits->waits_before_batch = waits->wait_count;
}

void sw_waits_free(sw_waits *waits)
{
    for (size_t at = 0; at < SW_RECENT_WAIT_COUNT; at++)
        sw_bytes_free(&waits->releases[at].addresses);
}
