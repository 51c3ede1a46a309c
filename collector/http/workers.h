/* A fixed set of threads that take jobs from a bounded queue, oldest first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct sw_workers sw_workers;

/* Lives in whatever it works on, so that queueing it needs no memory. */
typedef struct sw_job {
    void (*run)(void *context);
    void *context;
    struct sw_job *next;
} sw_job;

/* NULL if memory or threads run out. `name` shows in top and in debuggers. */
sw_workers *sw_workers_start(const char *name, size_t thread_count, size_t queued_max);

/* False if the queue is full. */
bool sw_workers_submit(sw_workers *workers, sw_job *job);

size_t sw_workers_queued(sw_workers *workers);

/* Runs what is queued, and frees the workers. They may be NULL. */
void sw_workers_stop(sw_workers *workers);
