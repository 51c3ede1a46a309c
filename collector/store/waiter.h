/* Waits for an outcome that is reported through a sw_upload_done. */
#pragma once

#include <errno.h>
#include <semaphore.h>

#include "store/sink.h"

typedef struct {
    sem_t finished;
    sw_upload_outcome outcome;
} sw_waiter;

static inline void sw_waiter_init(sw_waiter *waiter)
{
    sem_init(&waiter->finished, 0, 0);
}

/* The sw_upload_done, whose context is the waiter. */
static inline void sw_waiter_wake(void *waiter, const sw_upload_outcome *outcome)
{
    ((sw_waiter *)waiter)->outcome = *outcome;
    sem_post(&((sw_waiter *)waiter)->finished);
}

/* Once only. */
static inline sw_upload_outcome sw_waiter_wait(sw_waiter *waiter)
{
    while (sem_wait(&waiter->finished) != 0 && errno == EINTR) {
    }
    sem_destroy(&waiter->finished);
    return waiter->outcome;
}
