#include "base/periodic_job.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/priority.h"

sw_status sw_periodic_job_run(sw_periodic_job *job, bool everything, sw_error *error)
{
    bool could_use_reserve = sw_memory_use_reserve(true);
    pthread_mutex_lock(&job->round_lock);
    sw_memory_maintain(true);
    sw_status status = job->round(job->context, everything, error);
    sw_memory_maintain(false);
    pthread_mutex_unlock(&job->round_lock);
    sw_memory_use_reserve(could_use_reserve);
    return status;
}

/* With the lock held. A pause after a failure is not cut short by being woken. */
static void rest(sw_periodic_job *job, bool failed)
{
    int64_t usual_ns = job->pause_ns ? job->pause_ns : SW_SECOND;
    struct timespec deadline = sw_clock_deadline(failed ? job->pause_after_failure_ns : usual_ns);
    while (!job->stopping && (failed || !job->wanted) &&
           pthread_cond_clockwait(&job->woken, &job->lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
}

static void *work(void *context)
{
    sw_periodic_job *job = context;
    int64_t next_complaint_ns = 0;
    sw_thread_yield_to_uploads();
    pthread_mutex_lock(&job->lock);
    while (!job->stopping) {
        job->busy = job->wanted;
        job->wanted = false;
        pthread_mutex_unlock(&job->lock);

        sw_error error;
        bool failed = sw_periodic_job_run(job, false, &error) != SW_OK && !job->stopping;
        job->failures += failed;
        if (failed && sw_clock_monotonic() >= next_complaint_ns) {
            sw_log(SW_LOG_ERROR, "%s; it will be tried again", error.detail);
            next_complaint_ns = sw_clock_monotonic() + SW_MINUTE;
        }

        pthread_mutex_lock(&job->lock);
        job->busy = false;
        job->wanted |= failed;
        rest(job, failed);
    }
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

sw_status sw_periodic_job_start(sw_periodic_job *job, sw_error *error)
{
    job->wanted = true;
    SW_TRY(sw_files_check(pthread_create(&job->thread, NULL, work, job), "start", "a thread", error));
    job->started = true;
    return SW_OK;
}

void sw_periodic_job_wake(sw_periodic_job *job)
{
    pthread_mutex_lock(&job->lock);
    job->wanted = true;
    pthread_cond_signal(&job->woken);
    pthread_mutex_unlock(&job->lock);
}

void sw_periodic_job_stop(sw_periodic_job *job)
{
    job->stopping = true;
    sw_periodic_job_wake(job);
    if (job->started)
        pthread_join(job->thread, NULL);
    job->started = false;
}

bool sw_periodic_job_is_due(sw_periodic_job *job)
{
    pthread_mutex_lock(&job->lock);
    bool due = job->started && (job->wanted || job->busy);
    pthread_mutex_unlock(&job->lock);
    return due;
}
