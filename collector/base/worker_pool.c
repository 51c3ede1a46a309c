#include "base/worker_pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/priority.h"
#include "base/slice.h"

struct sw_workers {
    sw_workers_options options;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    STAILQ_HEAD(, sw_job_lane) turns; /* the lanes that have a job which may start */
    atomic_size_t queued;
    atomic_bool memory_turn;
    bool stopping;
    size_t thread_count;
    pthread_t threads[];
};

static void offer_turn(sw_workers *workers, sw_job_lane *lane)
{
    if (lane->in_turn || !lane->first || lane->running >= workers->options.running_max)
        return;
    lane->in_turn = true;
    STAILQ_INSERT_TAIL(&workers->turns, lane, turn);
}

/* Ends the job of `*lane`, if there is one, and sets it to the next job's. NULL once the workers are stopping and
 * nothing is left that this thread could start. */
static sw_job *take_job(sw_workers *workers, sw_job_lane **lane)
{
    pthread_mutex_lock(&workers->lock);
    if (*lane) {
        (*lane)->running--;
        offer_turn(workers, *lane);
    }
    while (STAILQ_EMPTY(&workers->turns) && !workers->stopping)
        pthread_cond_wait(&workers->has_work, &workers->lock);
    sw_job *job = NULL;
    if ((*lane = STAILQ_FIRST(&workers->turns))) {
        STAILQ_REMOVE_HEAD(&workers->turns, turn);
        job = (*lane)->first;
        (*lane)->first = job->next;
        (*lane)->in_turn = false;
        (*lane)->queued--;
        (*lane)->running++;
        workers->queued--;
        offer_turn(workers, *lane);
    }
    bool more = !STAILQ_EMPTY(&workers->turns);
    pthread_mutex_unlock(&workers->lock);
    if (more)
        pthread_cond_signal(&workers->has_work);
    return job;
}

static void *work(void *context)
{
    sw_workers *workers = context;
    if (workers->options.yields_to_uploads)
        sw_thread_yield_to_uploads();
    sw_job_lane *lane = NULL;
    for (sw_job *job; (job = take_job(workers, &lane));) {
        SW_BUDGET_FOR_BLOCK(budget, .class = job->budget, .turn = &workers->memory_turn,
                            .held_bytes = (int64_t)job->held_bytes);
        job->run(job->context);
    }
    return NULL;
}

sw_workers *sw_workers_start(sw_workers_options options)
{
    sw_workers *workers = sw_alloc(1, sizeof *workers + options.thread_count * sizeof(pthread_t));
    if (!workers)
        return NULL;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->has_work, NULL);
    STAILQ_INIT(&workers->turns);
    workers->options = options;
    while (workers->thread_count < options.thread_count) {
        if (pthread_create(&workers->threads[workers->thread_count], NULL, work, workers) != 0) {
            sw_workers_stop(workers);
            return NULL;
        }
        pthread_setname_np(workers->threads[workers->thread_count++], options.name);
    }
    return workers;
}

bool sw_workers_submit(sw_workers *workers, sw_job_lane *lane, sw_job *job)
{
    job->queued_ns = sw_clock_monotonic();
    int64_t wait_max_ns = workers->options.wait_max_ns;
    pthread_mutex_lock(&workers->lock);
    bool is_stalled =
        wait_max_ns && lane->queued > SW_LONG_LINE && job->queued_ns - lane->first->queued_ns > wait_max_ns;
    bool has_room = lane->queued < workers->options.queued_max && !is_stalled;
    if (has_room) {
        job->next = NULL;
        *(lane->first ? &lane->last->next : &lane->first) = job;
        lane->last = job;
        lane->queued++;
        workers->queued++;
        offer_turn(workers, lane);
    }
    bool may_start = lane->in_turn;
    pthread_mutex_unlock(&workers->lock);
    if (may_start)
        pthread_cond_signal(&workers->has_work);
    return has_room;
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
    pthread_cond_broadcast(&workers->has_work);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    pthread_cond_destroy(&workers->has_work);
    pthread_mutex_destroy(&workers->lock);
    sw_free(workers);
}

size_t sw_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}
