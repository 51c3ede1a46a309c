/* Joins each wait for a mutex with the release that ended most of it, which has the holder's stack, and with the waits
 * in which that holder was itself stuck. A zeroed one is empty. */
#pragma once

#include "record/batch.h"

#define SW_RECENT_WAIT_COUNT 256

typedef struct {
    uintptr_t mutex;
    pid_t thread_id;
    int64_t start_ns;
    int64_t end_ns;
} sw_lock_interval;

typedef struct {
    sw_lock_interval interval; /* in which this holder kept others waiting */
    sw_stack stack;
    sw_bytes addresses; /* what the stack points to */
} sw_release;

/* Each array holds the latest, by their number modulo its length. A wait's id is its number from 1. */
typedef struct {
    sw_release releases[SW_RECENT_WAIT_COUNT];
    sw_lock_interval waits[SW_RECENT_WAIT_COUNT];
    uint64_t release_count;
    uint64_t wait_count;
    uint64_t waits_before_batch;
} sw_waits;

void sw_waits_add_release(sw_waits *waits, const sw_sample *release);
void sw_waits_add_wait(sw_waits *waits, const sw_sample *wait, sw_batch *batch);

/* A wait can refer only to those of its own batch. */
void sw_waits_begin_batch(sw_waits *waits);

void sw_waits_free(sw_waits *waits);
