#include "base/periodic_job.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/priority.h"

sw_status sw_chore_run(sw_chore *chore, bool everything, sw_error *error)
{
    bool could_use_reserve = sw_memory_use_reserve(true);
    pthread_mutex_lock(&chore->round_lock);
    sw_memory_maintain(true);
    sw_status status = chore->round(chore->context, everything, error);
    sw_memory_maintain(false);
    pthread_mutex_unlock(&chore->round_lock);
    sw_memory_use_reserve(could_use_reserve);
    return status;
}

/* With the lock held. A pause after a failure is not cut short by being woken. */
static void rest(sw_chore *chore, bool failed)
{
    int64_t usual_ns = chore->pause_ns ? chore->pause_ns : SW_SECOND;
    struct timespec deadline = sw_clock_deadline(failed ? chore->pause_after_failure_ns : usual_ns);
    while (!chore->stopping && (failed || !chore->wanted) &&
           pthread_cond_clockwait(&chore->woken, &chore->lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
}

static void *work(void *context)
{
    sw_chore *chore = context;
    int64_t next_complaint_ns = 0;
    sw_thread_yield_to_uploads();
    pthread_mutex_lock(&chore->lock);
    while (!chore->stopping) {
        chore->busy = chore->wanted;
        chore->wanted = false;
        pthread_mutex_unlock(&chore->lock);

        sw_error error;
        bool failed = sw_chore_run(chore, false, &error) != SW_OK && !chore->stopping;
        chore->failures += failed;
        if (failed && sw_clock_monotonic() >= next_complaint_ns) {
            sw_log(SW_LOG_ERROR, "%s; it will be tried again", error.detail);
            next_complaint_ns = sw_clock_monotonic() + SW_MINUTE;
        }

        pthread_mutex_lock(&chore->lock);
        chore->busy = false;
        chore->wanted |= failed;
        rest(chore, failed);
    }
    pthread_mutex_unlock(&chore->lock);
    return NULL;
}

sw_status sw_chore_start(sw_chore *chore, sw_error *error)
{
    chore->wanted = true;
    SW_TRY(sw_files_check(pthread_create(&chore->thread, NULL, work, chore), "start", "a thread", error));
    chore->started = true;
    return SW_OK;
}

void sw_chore_wake(sw_chore *chore)
{
    pthread_mutex_lock(&chore->lock);
    chore->wanted = true;
    pthread_cond_signal(&chore->woken);
    pthread_mutex_unlock(&chore->lock);
}

void sw_chore_stop(sw_chore *chore)
{
    chore->stopping = true;
    sw_chore_wake(chore);
    if (chore->started)
        pthread_join(chore->thread, NULL);
    chore->started = false;
}

bool sw_chore_is_due(sw_chore *chore)
{
    pthread_mutex_lock(&chore->lock);
    bool due = chore->started && (chore->wanted || chore->busy);
    pthread_mutex_unlock(&chore->lock);
    return due;
}
