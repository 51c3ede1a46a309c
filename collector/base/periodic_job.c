#include "base/periodic_job.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/priority.h"

sw_status sw_periodic_job_run(sw_periodic_job *job, bool everything, sw_error *error)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = job->budget);
    pthread_mutex_lock(&job->round_lock);
    sw_status status = job->round(job->context, everything, error);
    pthread_mutex_unlock(&job->round_lock);
    return status;
}

/* With the lock held. */
static void rest(sw_periodic_job *job, int64_t duration_ns, bool may_be_woken)
{
    struct timespec deadline = sw_clock_deadline(SW_MAX(duration_ns, 0));
    while (!job->stopping && !(may_be_woken && job->wanted) &&
           pthread_cond_clockwait(&job->woken, &job->lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
}

void sw_periodic_job_sleep(sw_periodic_job *job, int64_t duration_ns)
{
    pthread_mutex_lock(&job->lock);
    rest(job, duration_ns, false);
    pthread_mutex_unlock(&job->lock);
}

static void *work(void *context)
{
    sw_periodic_job *job = context;
    sw_log_limit failure_log = {.lines_max = 1};
    pthread_setname_np(pthread_self(), job->name);
    if (job->budget == SW_BUDGET_MAINTENANCE)
        sw_thread_yield_to_uploads(job->is_deferrable ? SW_PRIORITY_DEFERRABLE : SW_PRIORITY_MAINTENANCE);
    pthread_mutex_lock(&job->lock);
    while (!job->stopping) {
        job->busy = job->wanted;
        job->wanted = false;
        pthread_mutex_unlock(&job->lock);

        sw_error error;
        int64_t began_ns = sw_clock_monotonic();
        bool failed = sw_periodic_job_run(job, false, &error) != SW_OK && !job->stopping;
        job->failures += failed;
        if (failed && !job->logs_own_failures)
            sw_log_limited(&failure_log, SW_LOG_ERROR, "%s; it will be tried again", error.detail);
        int64_t pause_ns = failed ? job->pause_after_failure_ns : job->pause_ns ? job->pause_ns : SW_SECOND;

        pthread_mutex_lock(&job->lock);
        job->busy = false;
        job->wanted |= failed;
        rest(job, pause_ns - (job->steady ? sw_clock_monotonic() - began_ns : 0), !failed);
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

void sw_periodic_job_ask_to_stop(sw_periodic_job *job)
{
    job->stopping = true;
    sw_periodic_job_wake(job);
}

void sw_periodic_job_stop(sw_periodic_job *job)
{
    sw_periodic_job_ask_to_stop(job);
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
