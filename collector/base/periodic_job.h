/* Work that is done in rounds, one at a time: by a thread of its own after each pause or when woken, or by a caller. */
#pragma once

#include <pthread.h>

#include "base/budget.h"
#include "base/status.h"

typedef struct {
    /* Set by the owner. */
    sw_status (*round)(void *context, bool everything, sw_error *error);
    void *context;
    const char *name;       /* of its thread */
    sw_budget_class budget; /* each round has a budget of its own; maintenance also yields the cores to uploads */
    int64_t pause_ns;       /* 0 for a second */
    int64_t pause_after_failure_ns;
    bool steady;        /* a pause counts from the start of the round before it */
    bool is_deferrable; /* maintenance that no upload waits for, and that yields further */
    bool logs_own_failures;

    atomic_bool stopping;
    _Atomic uint64_t failures;

    pthread_mutex_t round_lock;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool wanted;
    bool busy;
    bool started;
    pthread_t thread;
} sw_periodic_job;

#define SW_PERIODIC_JOB_INITIALIZER \
    .round_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER

/* Its first round begins at once. */
sw_status sw_periodic_job_start(sw_periodic_job *job, sw_error *error);
/* The first only sets `stopping`, which a long round should poll; the second also waits for the thread. */
void sw_periodic_job_ask_to_stop(sw_periodic_job *job);
void sw_periodic_job_stop(sw_periodic_job *job);
void sw_periodic_job_wake(sw_periodic_job *job);

/* Whether its thread is in a round that it was woken for, or about to begin one. */
bool sw_periodic_job_is_due(sw_periodic_job *job);

/* Does a round on the calling thread. */
sw_status sw_periodic_job_run(sw_periodic_job *job, bool everything, sw_error *error);

/* For a round: sleeps that long, or until the job is asked to stop. */
void sw_periodic_job_sleep(sw_periodic_job *job, int64_t duration_ns);
