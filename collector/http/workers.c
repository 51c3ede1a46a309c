#include "http/workers.h"

#include <pthread.h>

#include "base/memory.h"

struct sw_workers {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    sw_job *first;
    sw_job **end;
    size_t queued;
    size_t queued_max;
    bool stopping;
    size_t thread_count;
    pthread_t threads[];
};

/* NULL once the workers are stopping and the queue is empty. */
static sw_job *take_job(sw_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    while (!workers->first && !workers->stopping)
        pthread_cond_wait(&workers->has_work, &workers->lock);
    sw_job *job = workers->first;
    if (job) {
        workers->first = job->next;
        if (--workers->queued == 0)
            workers->end = &workers->first;
    }
    pthread_mutex_unlock(&workers->lock);
    return job;
}

static void *work(void *workers)
{
    for (sw_job *job; (job = take_job(workers));)
        job->run(job->context);
    return NULL;
}

sw_workers *sw_workers_start(const char *name, size_t thread_count, size_t queued_max)
{
    sw_workers *workers = sw_alloc(1, sizeof *workers + thread_count * sizeof(pthread_t));
    if (!workers)
        return NULL;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->has_work, NULL);
    workers->end = &workers->first;
    workers->queued_max = queued_max;
    while (workers->thread_count < thread_count) {
        if (pthread_create(&workers->threads[workers->thread_count], NULL, work, workers) != 0) {
            sw_workers_stop(workers);
            return NULL;
        }
        pthread_setname_np(workers->threads[workers->thread_count++], name);
    }
    return workers;
}

bool sw_workers_submit(sw_workers *workers, sw_job *job)
{
    pthread_mutex_lock(&workers->lock);
    bool has_room = workers->queued < workers->queued_max;
    if (has_room) {
        job->next = NULL;
        *workers->end = job;
        workers->end = &job->next;
        workers->queued++;
    }
    pthread_mutex_unlock(&workers->lock);
    if (has_room)
        pthread_cond_signal(&workers->has_work);
    return has_room;
}

size_t sw_workers_queued(sw_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    size_t queued = workers->queued;
    pthread_mutex_unlock(&workers->lock);
    return queued;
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
