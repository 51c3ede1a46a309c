/* A fixed set of threads that take jobs from several lanes in turn, so that a long line in one delays no other.
 *
 * A pool may also keep heavy jobs from delaying light ones, which cannot be told apart beforehand. Each job starts as
 * light. One that has had a tenth of a second of CPU, or holds SW_SHARE_LARGE_JOB, is heavy: it goes on if a place for
 * heavy jobs is free, and otherwise gives up and waits in a heavy lane to start again. Heavy jobs never take the light
 * ones' threads. While memory is short or uploads are waiting, they run one at a time, in SW_BUDGET_LONE.
 * While uploads are being turned away, the pool also rests after each, so that they take a 24th of the cores' time.
 *
 * While the pool has fewer jobs than cores, a job may borrow idle threads as helpers. It gives them back as soon as
 * another job or an upload wants the core, so helpers never cost anyone a turn. */
#pragma once

#include <sys/queue.h>

#include "base/budget.h"

#define SW_LONG_LINE 256

typedef struct sw_workers sw_workers;

typedef enum {
    SW_JOB_LIGHT,
    SW_JOB_HEAVY,
    SW_JOB_LONE, /* heavy, and no other heavy job may run beside it */
} sw_job_weight;

/* Lives in whatever it works on, so that queueing it needs no memory. */
typedef struct sw_job {
    /* It runs in a budget of its own, which outlives `context`. The pool's large jobs take turns at memory. */
    void (*run)(void *context);
    void *context;
    sw_budget_class budget;
    size_t held_bytes;            /* that it starts with; 0 unless it is light */
    _Atomic sw_job_weight weight; /* the pool raises it to what the job runs as */
    atomic_bool gave_up;          /* see sw_job_may_go_on */
    bool is_patient;              /* `wait_max_ns` does not keep it out */
    struct sw_worker *worker;
    struct sw_job *next;
    int64_t queued_ns;
} sw_job;

/* One submitter's jobs for one set of workers, oldest first: all light, or all not. It starts zeroed, and outlives
 * them. */
typedef struct sw_job_lane {
    sw_job *first;
    sw_job *last;
    size_t queued;
    size_t running;
    bool in_turn;
    bool is_heavy;
    STAILQ_ENTRY(sw_job_lane) turn;
} sw_job_lane;

typedef struct {
    const char *name;      /* shows in top and in debuggers */
    sw_workers *yields_to; /* the pool of uploads, if this one's jobs come after them; it must outlive this one */
    size_t thread_count;
    size_t core_count;     /* helpers are lent while fewer threads than this are busy */
    size_t heavy_max;      /* of them, for the heavy jobs of all lanes */
    size_t heavy_lane_max; /* and of one */
    size_t running_max;    /* in each light lane; below `thread_count`, one lane never takes every thread */
    size_t queued_max;     /* in each lane */
    /* A lane with more than SW_LONG_LINE jobs is also full once its first has waited this long; 0 for no such limit. */
    int64_t wait_max_ns;
} sw_workers_options;

/* NULL if memory or threads run out. */
sw_workers *sw_workers_start(sw_workers_options options);

/* False if the lane is full. */
bool sw_workers_submit(sw_workers *workers, sw_job_lane *lane, sw_job *job);

/* A running job calls this now and then. If false, it has turned out heavy and must end, to be submitted again to
 * `heavy_lane`. Otherwise it may have become one of that lane's. */
bool sw_job_may_go_on(sw_job *job, sw_job_lane *heavy_lane);

/* The pool that runs the job. */
sw_workers *sw_job_workers(const sw_job *job);

/* A call for helpers. Set `run` and `context`; everything else is zeroed. */
typedef struct sw_help {
    void (*run)(void *context);
    void *context;
    sw_budget *budget;
    size_t wanted;
    size_t running;
    STAILQ_ENTRY(sw_help) link;
} sw_help;

/* Has up to `most` idle threads each call `run`, in the caller's budget. If it is true, some will, and `help` must stay
 * in place and unused until sw_workers_recall. */
bool sw_workers_lend(sw_workers *workers, sw_help *help, size_t most);

/* A helper asks this between pieces of work, and returns if it is true. */
bool sw_workers_want_helper_back(const sw_workers *workers);

/* Cancels the helpers that have not begun, and waits for the others to return. */
void sw_workers_recall(sw_workers *workers, sw_help *help);

/* A job was turned away for the load before it was submitted. A full lane notes this by itself. */
void sw_workers_note_overload(sw_workers *workers);

/* Whether so many jobs wait that throughput matters more than any one's latency. */
bool sw_workers_have_backlog(const sw_workers *workers);

/* The lane's jobs, waiting and running, for each two threads that it may use. Rounded down. */
size_t sw_workers_load(sw_workers *workers, const sw_job_lane *lane);

/* In all lanes. */
size_t sw_workers_queued(sw_workers *workers);

/* Runs what is queued, and frees the workers. They may be NULL. */
void sw_workers_stop(sw_workers *workers);

/* Those that this process may run on. */
size_t sw_core_count(void);
