#include "base/worker_pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/priority.h"
#include "base/slice.h"

#define LIGHT_CPU_MAX (100 * SW_MILLISECOND)
#define BACKLOG_MIN 8

/* Niceness alone leaves a lone job a seventh of a core and all that other threads leave unused for a moment. */
#define OVERLOAD_TIME_PER_HEAVY_CPU 24
#define OVERLOAD_LASTS SW_SECOND
#define REST_MAX (10 * SW_SECOND)
#define REST_LOOK_INTERVAL (50 * SW_MILLISECOND)

typedef struct pool_thread {
    sw_workers *pool;
    pthread_t thread;
    pthread_cond_t has_work;
    bool is_idle;
    LIST_ENTRY(pool_thread) link;
} pool_thread;

struct sw_workers {
    sw_workers_options options;
    pthread_mutex_t lock;
    /* The latest first, and that one is woken: each thread that is used keeps memory of its own in the allocator. */
    LIST_HEAD(, pool_thread) idle;
    STAILQ_HEAD(, sw_job_lane) turns[2]; /* by `is_heavy`: the lanes that have a job and may run another */
    STAILQ_HEAD(, sw_help) calls;        /* those that still want a helper */
    pthread_cond_t helper_returned;
    atomic_size_t busy; /* threads that have a job, or are promised as helpers */
    size_t heavy_running;
    bool lone_running;
    int64_t rest_until_ns;               /* no heavy job starts before, if `yields_to` is overloaded */
    _Atomic int64_t overloaded_until_ns; /* like the last, monotonic */
    atomic_size_t queued;
    atomic_bool memory_turn;
    bool stopping;
    size_t thread_count;
    pool_thread threads[];
};

/* One thread, and what it knows of its job, which may be freed before it has returned. */
typedef struct sw_worker {
    sw_workers *pool;
    sw_job_lane *lane; /* NULL between jobs */
    sw_job_weight weight;
    const sw_budget *budget;
    clockid_t cpu_clock;
    int64_t began_ns;
    int64_t began_cpu_ns;
    _Atomic int64_t next_look_ns;
} sw_worker;

static int64_t cpu_time(const sw_worker *worker)
{
    struct timespec time = {0};
    clock_gettime(worker->cpu_clock, &time);
    return time.tv_sec * SW_SECOND + time.tv_nsec;
}

static bool is_pressed(const sw_workers *workers)
{
    return sw_memory_is_short() || (workers->options.yields_to && sw_workers_have_backlog(workers->options.yields_to));
}

static bool yields_to_overload(const sw_workers *workers)
{
    return workers->options.yields_to && sw_clock_monotonic() < workers->options.yields_to->overloaded_until_ns;
}

/* These, down to take_job, are called with the lock held. */

static void end_idling(pool_thread *thread)
{
    if (thread->is_idle)
        LIST_REMOVE(thread, link);
    thread->is_idle = false;
}

static void wait_for_work(pool_thread *self)
{
    sw_workers *workers = self->pool;
    self->is_idle = true;
    LIST_INSERT_HEAD(&workers->idle, self, link);
    if (workers->heavy_running || STAILQ_EMPTY(&workers->turns[true])) {
        pthread_cond_wait(&self->has_work, &workers->lock);
    } else {
        /* Nothing announces the end of a rest. */
        struct timespec deadline = sw_clock_deadline(REST_LOOK_INTERVAL);
        pthread_cond_clockwait(&self->has_work, &workers->lock, CLOCK_MONOTONIC, &deadline);
    }
    end_idling(self);
}

/* Wakes a thread if `wanted`, but only once the lock is free for it. */
static void unlock_and_wake(sw_workers *workers, bool wanted)
{
    pool_thread *woken = wanted ? LIST_FIRST(&workers->idle) : NULL;
    if (woken)
        end_idling(woken);
    pthread_mutex_unlock(&workers->lock);
    if (woken)
        pthread_cond_signal(&woken->has_work);
}

static void offer_turn(sw_workers *workers, sw_job_lane *lane)
{
    size_t running_max = lane->is_heavy ? workers->options.heavy_lane_max : workers->options.running_max;
    if (lane->in_turn || !lane->first || lane->running >= running_max)
        return;
    lane->in_turn = true;
    STAILQ_INSERT_TAIL(&workers->turns[lane->is_heavy], lane, turn);
}

static void join_lane(sw_worker *worker, sw_job_lane *lane, sw_job_weight weight)
{
    worker->lane = lane;
    worker->weight = weight;
    lane->running++;
    worker->pool->busy++;
    worker->pool->heavy_running += weight != SW_JOB_LIGHT;
    worker->pool->lone_running |= weight == SW_JOB_LONE;
}

static void leave_lane(sw_worker *worker)
{
    worker->lane->running--;
    worker->pool->busy--;
    worker->pool->heavy_running -= worker->weight != SW_JOB_LIGHT;
    worker->pool->lone_running &= worker->weight != SW_JOB_LONE;
    offer_turn(worker->pool, worker->lane);
    worker->lane = NULL;
}

/* The rest comes after the job, and not in pauses within it, during which it would hold memory and locks. */
static void plan_rest(const sw_worker *worker)
{
    sw_workers *workers = worker->pool;
    if (worker->weight != SW_JOB_LONE || !yields_to_overload(workers))
        return;
    int64_t cores = (int64_t)SW_MAX(workers->options.core_count, 1);
    int64_t turn_ns = (cpu_time(worker) - worker->began_cpu_ns) * OVERLOAD_TIME_PER_HEAVY_CPU / cores;
    workers->rest_until_ns = SW_MIN(worker->began_ns + turn_ns, sw_clock_monotonic() + REST_MAX);
}

static bool is_resting(const sw_workers *workers)
{
    return !workers->stopping && yields_to_overload(workers) && sw_clock_monotonic() < workers->rest_until_ns;
}

static bool has_heavy_place(const sw_workers *workers)
{
    return !workers->lone_running && workers->heavy_running < workers->options.heavy_max;
}

/* The lane whose first job may start now, and as what; or NULL. A heavy job waits only during a rest, or while
 * another runs, whose end brings its thread here again. */
static sw_job_lane *next_lane(const sw_workers *workers, sw_job_weight *weight)
{
    sw_job_lane *heavy = STAILQ_FIRST(&workers->turns[true]);
    if (heavy && !is_resting(workers)) {
        *weight = is_pressed(workers) ? SW_JOB_LONE : heavy->first->weight;
        if (*weight == SW_JOB_LONE ? workers->heavy_running == 0 : has_heavy_place(workers))
            return heavy;
    }
    *weight = SW_JOB_LIGHT;
    return STAILQ_FIRST(&workers->turns[false]);
}

/* Answers the oldest call for helpers, without the lock meanwhile. */
static void help_out(sw_workers *workers)
{
    sw_help *help = STAILQ_FIRST(&workers->calls);
    help->running++;
    if (--help->wanted == 0)
        STAILQ_REMOVE_HEAD(&workers->calls, link);
    unlock_and_wake(workers, !STAILQ_EMPTY(&workers->calls));
    sw_budget_enter(help->budget);
    help->run(help->context);
    sw_budget_enter(NULL);
    pthread_mutex_lock(&workers->lock);
    help->running--;
    workers->busy--;
    pthread_cond_broadcast(&workers->helper_returned);
}

/* Ends the worker's job, if it has one, and gives it the next. NULL once the workers are stopping and nothing is left
 * that this thread could start. */
static sw_job *take_job(pool_thread *self, sw_worker *worker)
{
    sw_workers *workers = worker->pool;
    pthread_mutex_lock(&workers->lock);
    if (worker->lane) {
        plan_rest(worker);
        leave_lane(worker);
    }
    sw_job_lane *lane = NULL;
    sw_job_weight weight = SW_JOB_LIGHT;
    while (!(lane = next_lane(workers, &weight)) && !workers->stopping) {
        if (STAILQ_EMPTY(&workers->calls))
            wait_for_work(self);
        else
            help_out(workers);
    }
    sw_job *job = NULL;
    if (lane) {
        STAILQ_REMOVE_HEAD(&workers->turns[lane->is_heavy], turn);
        job = lane->first;
        job->weight = weight;
        job->worker = worker;
        lane->first = job->next;
        lane->in_turn = false;
        lane->queued--;
        workers->queued--;
        join_lane(worker, lane, weight);
        offer_turn(workers, lane);
    }
    unlock_and_wake(workers, next_lane(workers, &weight) || !STAILQ_EMPTY(&workers->calls));
    return job;
}

static void *work(void *context)
{
    pool_thread *self = context;
    sw_worker worker = {.pool = self->pool};
    if (worker.pool->options.yields_to)
        sw_thread_yield_to_uploads(SW_PRIORITY_QUERY);
    pthread_getcpuclockid(pthread_self(), &worker.cpu_clock);
    for (sw_job *job; (job = take_job(self, &worker));) {
        SW_BUDGET_FOR_BLOCK(budget, .class = worker.weight == SW_JOB_LONE ? SW_BUDGET_LONE : job->budget,
                            .turn = &worker.pool->memory_turn,
                            .is_light = worker.pool->options.heavy_max && worker.weight == SW_JOB_LIGHT,
                            .held_bytes = (int64_t)job->held_bytes);
        worker.budget = &budget;
        if (worker.pool->options.heavy_max) {
            worker.began_cpu_ns = cpu_time(&worker);
            worker.began_ns = sw_clock_monotonic();
            worker.next_look_ns = worker.began_ns + LIGHT_CPU_MAX;
        }
        job->run(job->context);
    }
    return NULL;
}

sw_workers *sw_workers_start(sw_workers_options options)
{
    sw_workers *workers = sw_alloc(1, sizeof *workers + options.thread_count * sizeof(pool_thread));
    if (!workers)
        return NULL;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->helper_returned, NULL);
    STAILQ_INIT(&workers->calls);
    STAILQ_INIT(&workers->turns[false]);
    STAILQ_INIT(&workers->turns[true]);
    workers->options = options;
    while (workers->thread_count < options.thread_count) {
        pool_thread *added = &workers->threads[workers->thread_count];
        *added = (pool_thread){.pool = workers, .has_work = PTHREAD_COND_INITIALIZER};
        if (pthread_create(&added->thread, NULL, work, added) != 0) {
            sw_workers_stop(workers);
            return NULL;
        }
        pthread_setname_np(workers->threads[workers->thread_count++].thread, options.name);
    }
    return workers;
}

bool sw_workers_submit(sw_workers *workers, sw_job_lane *lane, sw_job *job)
{
    job->queued_ns = sw_clock_monotonic();
    int64_t wait_max_ns = job->is_patient ? 0 : workers->options.wait_max_ns;
    pthread_mutex_lock(&workers->lock);
    bool is_stalled =
        wait_max_ns && lane->queued > SW_LONG_LINE && job->queued_ns - lane->first->queued_ns > wait_max_ns;
    bool has_room = lane->queued < workers->options.queued_max && !is_stalled;
    if (has_room) {
        job->next = NULL;
        job->gave_up = false;
        lane->is_heavy = job->weight != SW_JOB_LIGHT;
        *(lane->first ? &lane->last->next : &lane->first) = job;
        lane->last = job;
        lane->queued++;
        workers->queued++;
        offer_turn(workers, lane);
    }
    unlock_and_wake(workers, lane->in_turn);
    if (!has_room)
        sw_workers_note_overload(workers);
    return has_room;
}

static bool has_turned_heavy(sw_worker *worker)
{
    if (worker->budget->held_bytes > (int64_t)sw_share_bytes(SW_SHARE_LARGE_JOB))
        return true;
    /* Reading a thread's CPU time is a system call, and that time passes no faster than the clock's. */
    int64_t now_ns = sw_clock_monotonic();
    if (now_ns < worker->next_look_ns)
        return false;
    int64_t left_ns = worker->began_cpu_ns + LIGHT_CPU_MAX - cpu_time(worker);
    worker->next_look_ns = now_ns + left_ns;
    return left_ns <= 0;
}

bool sw_job_may_go_on(sw_job *job, sw_job_lane *heavy_lane)
{
    sw_worker *worker = job->worker;
    if (job->gave_up || job->weight != SW_JOB_LIGHT || !has_turned_heavy(worker))
        return !job->gave_up;
    sw_workers *workers = worker->pool;
    pthread_mutex_lock(&workers->lock);
    if (is_pressed(workers) || !has_heavy_place(workers) || !STAILQ_EMPTY(&workers->turns[true]) ||
        heavy_lane->running >= workers->options.heavy_lane_max)
        job->gave_up = true;
    if (!job->gave_up && job->weight == SW_JOB_LIGHT) {
        leave_lane(worker);
        heavy_lane->is_heavy = true;
        job->weight = SW_JOB_HEAVY;
        join_lane(worker, heavy_lane, SW_JOB_HEAVY);
    }
    unlock_and_wake(workers, true);
    return !job->gave_up;
}

sw_workers *sw_job_workers(const sw_job *job)
{
    return job->worker->pool;
}

bool sw_workers_want_helper_back(const sw_workers *workers)
{
    const sw_budget *budget = sw_budget_entered();
    return workers->busy > workers->options.core_count || workers->queued > 0 || is_pressed(workers) ||
           (budget && budget->held_bytes > (int64_t)sw_share_bytes(SW_SHARE_HELPED_JOB));
}

bool sw_workers_lend(sw_workers *workers, sw_help *help, size_t most)
{
    pthread_mutex_lock(&workers->lock);
    size_t spare = sw_workers_want_helper_back(workers) ? 0 : workers->options.core_count - workers->busy;
    size_t lent = help->wanted = SW_MIN(spare, most);
    help->budget = sw_budget_entered();
    workers->busy += lent;
    if (lent)
        STAILQ_INSERT_TAIL(&workers->calls, help, link);
    unlock_and_wake(workers, lent > 0);
    return lent > 0;
}

void sw_workers_recall(sw_workers *workers, sw_help *help)
{
    pthread_mutex_lock(&workers->lock);
    if (help->wanted)
        STAILQ_REMOVE(&workers->calls, help, sw_help, link);
    workers->busy -= help->wanted;
    help->wanted = 0;
    while (help->running)
        pthread_cond_wait(&workers->helper_returned, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
}

void sw_workers_note_overload(sw_workers *workers)
{
    workers->overloaded_until_ns = sw_clock_monotonic() + OVERLOAD_LASTS;
}

bool sw_workers_have_backlog(const sw_workers *workers)
{
    return workers->queued >= BACKLOG_MIN;
}

size_t sw_workers_load(sw_workers *workers, const sw_job_lane *lane)
{
    pthread_mutex_lock(&workers->lock);
    size_t jobs = lane->queued + lane->running;
    pthread_mutex_unlock(&workers->lock);
    return jobs / SW_MAX(workers->options.running_max / 2, 1);
}

size_t sw_workers_queued(sw_workers *workers)
{
    return workers->queued;
}

void sw_workers_stop(sw_workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_cond_signal(&workers->threads[i].has_work);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i].thread, NULL);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_cond_destroy(&workers->threads[i].has_work);
    pthread_cond_destroy(&workers->helper_returned);
    pthread_mutex_destroy(&workers->lock);
    sw_free(workers);
}

size_t sw_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}
