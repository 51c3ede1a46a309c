/* Work that is done in rounds, one at a time: by a thread of its own after each pause or when woken, or by a caller. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

typedef struct {
    /* Set by the owner. */
    sw_status (*round)(void *context, bool everything, sw_error *error);
    void *context;
    int64_t pause_ns; /* 0 for a second */
    int64_t pause_after_failure_ns;

    atomic_bool stopping;
    _Atomic uint64_t failures;

    pthread_mutex_t round_lock;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool wanted;
    bool busy;
    bool started;
    pthread_t thread;
} sw_chore;

#define SW_CHORE_INITIALIZER \
    .round_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER

/* Its first round begins at once. */
sw_status sw_chore_start(sw_chore *chore, sw_error *error);
void sw_chore_stop(sw_chore *chore);
void sw_chore_wake(sw_chore *chore);

/* Whether its thread is in a round that it was woken for, or about to begin one. */
bool sw_chore_is_due(sw_chore *chore);

/* Does a round on the calling thread. */
sw_status sw_chore_run(sw_chore *chore, bool everything, sw_error *error);
