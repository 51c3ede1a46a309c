/* A fixed set of threads that take jobs from several lanes in turn, so that a long line in one delays no other. */
#pragma once

#include <sys/queue.h>

#include "base/budget.h"

#define SW_LONG_LINE 256

typedef struct sw_workers sw_workers;

/* Lives in whatever it works on, so that queueing it needs no memory. */
typedef struct sw_job {
    /* It runs in a budget of its own, which outlives `context`. The pool's large jobs take turns at memory. */
    void (*run)(void *context);
    void *context;
    sw_budget_class budget;
    size_t held_bytes; /* that it starts with */
    struct sw_job *next;
    int64_t queued_ns;
} sw_job;

/* One submitter's jobs for one set of workers, oldest first. It starts zeroed, and outlives them. */
typedef struct sw_job_lane {
    sw_job *first;
    sw_job *last;
    size_t queued;
    size_t running;
    bool in_turn;
    STAILQ_ENTRY(sw_job_lane) turn;
} sw_job_lane;

typedef struct {
    const char *name; /* shows in top and in debuggers */
    bool yields_to_uploads;
    size_t thread_count;
    size_t running_max; /* in each lane; below `thread_count`, one lane never takes every thread */
    size_t queued_max;  /* in each lane */
    /* A lane with more than SW_LONG_LINE jobs is also full once its first has waited this long; 0 for no such limit. */
    int64_t wait_max_ns;
} sw_workers_options;

/* NULL if memory or threads run out. */
sw_workers *sw_workers_start(sw_workers_options options);

/* False if the lane is full. */
bool sw_workers_submit(sw_workers *workers, sw_job_lane *lane, sw_job *job);

/* The lane's jobs, waiting and running, for each two threads that it may use. Rounded down. */
size_t sw_workers_load(sw_workers *workers, const sw_job_lane *lane);

/* In all lanes. */
size_t sw_workers_queued(sw_workers *workers);

/* Runs what is queued, and frees the workers. They may be NULL. */
void sw_workers_stop(sw_workers *workers);

/* Those that this process may run on. */
size_t sw_core_count(void);
