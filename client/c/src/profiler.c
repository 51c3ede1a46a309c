/* The public calls, and the thread that drives the recorder.
 *
 *     SIGPROF handler, hooks -> ring -+-> recording thread (names, batch, zstd) -> queue -> upload thread -> collector
 *     instrumentation calls  -> ring -+
 *
 * The host's threads never wait for ours, except in flush and stop, and there with a deadline. */
#include "stackwell.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/exit_hooks.h"
#include "base/fork_gate.h"
#include "base/result.h"
#include "crash/crash.h"
#include "instrument/context.h"
#include "instrument/gate.h"
#include "instrument/host_state.h"
#include "record/recorder.h"
#include "supervise/descendants.h"

/* Collections come sooner at the start, when programs load their libraries, and while the rings fill fast. */
#define COLLECT_PAUSE_LEAST_NS (2 * SW_MILLISECOND)
#define COLLECT_PAUSE_NS (100 * SW_MILLISECOND)

#define EXIT_TIMEOUT_NS (2 * SW_SECOND)
#define JOIN_GRACE_NS (400 * SW_MILLISECOND)

struct sw_profiler {
    pid_t process_id;
    sw_options *options;
    sw_recorder recorder;
    sw_worker worker;
    sw_worker keeper;
    bool thread_is_stuck; /* after a failed start: nothing may be freed */

    /* The worker's lock guards these. Whoever asks for a flush or the stop rings the sampler's bell. */
    uint64_t flushes_asked;
    uint64_t flushes_done;
    int64_t stop_deadline_ns; /* SW_NEVER until it is to stop */

    /* Set by the recording thread before it finishes. */
    sw_result last_result;
    char last_detail[SW_DETAIL_SIZE];
};

/* Whoever takes the profiler out of here stops it: the host, or the exit handler. */
static _Atomic(sw_profiler *) running;
static _Atomic pid_t started_in; /* tells a child of vfork without a look into the profiler */

const char *sw_version(void)
{
    return SW_VERSION;
}

static void serve_crash_handler(sw_recorder *recorder)
{
    sw_crash_duty duty = sw_crash_tick();
    if (duty == SW_CRASH_DRAFT) {
        sw_recorder_keep_draft(recorder);
    } else if (duty == SW_CRASH_SAVE) {
        sw_recorder_send(recorder, false);
        sw_crash_saved();
    }
}

/* Returns when the batch is due. */
static int64_t follow_orders(sw_recorder *recorder)
{
    sw_orders orders = sw_uploader_orders(recorder->uploader, SW_OWN_SENDER, sw_gate_holds(SW_GATE_PAUSED));
    sw_recorder_steer(recorder, orders.enabled, orders.rate_hz);
    if (sw_now() >= recorder->batch.start_ns + orders.upload_interval_ns)
        sw_recorder_send(recorder, true);
    return recorder->batch.start_ns + orders.upload_interval_ns;
}

/* Returns the deadline for the last uploads. */
static int64_t record_until_stopped(sw_profiler *profiler)
{
    sw_recorder *recorder = &profiler->recorder;
    int64_t due_ns = SW_NEVER;
    for (int64_t pause_ns = COLLECT_PAUSE_LEAST_NS;;) {
        sw_bell_wait(&recorder->sampler.bell, sw_earlier(sw_now() + pause_ns, due_ns));
        sw_worker_lock(&profiler->worker);
        int64_t stop_deadline_ns = profiler->stop_deadline_ns;
        uint64_t flushes_asked = profiler->flushes_asked;
        sw_worker_unlock(&profiler->worker);

        if (stop_deadline_ns != SW_NEVER)
            return stop_deadline_ns;
        if (!sw_recorder_collect(recorder))
            return sw_now() + EXIT_TIMEOUT_NS;
        pause_ns = recorder->rings_fill_fast ? COLLECT_PAUSE_LEAST_NS : sw_earlier(2 * pause_ns, COLLECT_PAUSE_NS);
        serve_crash_handler(recorder);
        due_ns = follow_orders(recorder);
        if (flushes_asked > profiler->flushes_done) {
            sw_recorder_send(recorder, false);
            sw_worker_lock(&profiler->worker);
            profiler->flushes_done = flushes_asked;
            sw_worker_notify(&profiler->worker);
            sw_worker_unlock(&profiler->worker);
        }
    }
}

static void *run(void *argument)
{
    sw_profiler *profiler = argument;
    sw_isolate_descriptors();
    int64_t deadline_ns = record_until_stopped(profiler);
    sw_uploader *uploader = profiler->recorder.uploader;
    uint64_t lost_batches = sw_uploader_totals(uploader).lost_batches;
    sw_crash_stop();
    sw_recorder_finish(&profiler->recorder);
    profiler->last_result = sw_uploader_stop(uploader, lost_batches, deadline_ns);
    snprintf(profiler->last_detail, sizeof profiler->last_detail, "%s", sw_result_detail());
    sw_worker_finish(&profiler->worker);
    return NULL;
}

/* Only waits, so as to be the last of our threads to end. If the host has none left, exit() runs on this one, which
 * still shares the descriptors that the host's buffered output must go to. */
static void *keep_descriptors(void *argument)
{
    sw_profiler *profiler = argument;
    profiler->recorder.keeper_id = gettid();
    sw_worker_join(&profiler->worker, SW_NEVER);
    sw_worker_finish(&profiler->keeper);
    return NULL;
}

static void ask_to_stop(sw_profiler *profiler, int64_t deadline_ns)
{
    sw_worker_lock(&profiler->worker);
    profiler->stop_deadline_ns = deadline_ns;
    sw_bell_ring(&profiler->recorder.sampler.bell);
    sw_worker_unlock(&profiler->worker);
}

/* False if the threads have not ended in time. */
static bool halt(sw_profiler *profiler, int64_t timeout_ns)
{
    int64_t deadline_ns = sw_now() + timeout_ns;
    sw_context_cut_open();
    ask_to_stop(profiler, deadline_ns);
    return sw_worker_join(&profiler->keeper, deadline_ns + JOIN_GRACE_NS);
}

static bool is_inherited(const sw_profiler *profiler)
{
    return profiler->process_id != getpid();
}

/* Frees nothing: other threads, and later exit handlers, may still use the handle. */
static void stop_at_exit(void)
{
    static _Atomic(sw_profiler *) stopped;
    sw_profiler *profiler = running;
    if (profiler && atomic_compare_exchange_strong(&running, &profiler, NULL) && !is_inherited(profiler)) {
        stopped = profiler;
        halt(stopped, EXIT_TIMEOUT_NS);
    }
}

/* The parent's profiler is abandoned, not freed: its threads may have been in the middle of anything. */
static void forget_in_child(void)
{
    static _Atomic(sw_profiler *) abandoned;
    if (running)
        atomic_store(&abandoned, atomic_exchange(&running, NULL));
    sw_recorder_forget();
    sw_crash_forget();
    sw_fork_gate_in_child();
}

static sw_result flush(sw_profiler *profiler, int64_t deadline_ns);

/* Holds the profiler meanwhile, so that no other thread frees it. */
static void flush_before_end(sw_exit_event event)
{
    if (!running || started_in != getpid() || sw_inside_library)
        return;
    sw_uploader_expect_end(event != SW_EXEC_HAS_FAILED);
    sw_profiler *profiler = event != SW_EXEC_HAS_FAILED ? atomic_exchange(&running, NULL) : NULL;
    if (!profiler)
        return;
    sw_host_state host = sw_library_enter();
    flush(profiler, sw_now() + EXIT_TIMEOUT_NS);
    sw_library_leave(host);
    running = profiler;
}

static bool hooks_installed;

/* Comes after libcurl has started, so that at exit the uploads end before the TLS library cleans up. */
static void install_hooks(void)
{
    hooks_installed = pthread_atfork(sw_fork_gate_before_fork, sw_fork_gate_in_parent, forget_in_child) == 0 &&
                      atexit(stop_at_exit) == 0;
    sw_exit_hooks_add(flush_before_end);
    sw_descendants_give_notice();
}

/* Without a recording thread to do it. */
static sw_result abandon_start(sw_recorder *recorder, sw_result result)
{
    char detail[SW_DETAIL_SIZE];
    snprintf(detail, sizeof detail, "%s", sw_result_detail());
    if (recorder->holds_process)
        sw_crash_stop();
    sw_uploader_stop(recorder->uploader, 0, sw_now());
    return SW_FAILURE(result, "%s", detail);
}

static sw_result start_threads(sw_profiler *profiler)
{
    if (!sw_worker_start(&profiler->worker, "sw-record", run, profiler))
        return abandon_start(&profiler->recorder, SW_FAILURE(SW_RESULT_NO_RESOURCES, "cannot start a thread"));
    if (sw_worker_start(&profiler->keeper, "sw-keep", keep_descriptors, profiler))
        return SW_RESULT_OK;
    ask_to_stop(profiler, sw_now());
    profiler->thread_is_stuck = !sw_worker_join(&profiler->worker, sw_now() + JOIN_GRACE_NS);
    return SW_FAILURE(SW_RESULT_NO_RESOURCES, "cannot start a thread");
}

static void destroy(sw_profiler *profiler)
{
    sw_uploader_destroy(profiler->recorder.uploader);
    sw_options_destroy(profiler->options);
    if (sw_recorder_free(&profiler->recorder))
        free(profiler);
}

static sw_result start(sw_profiler *profiler, const sw_options *options)
{
    profiler->process_id = getpid();
    started_in = profiler->process_id;
    profiler->stop_deadline_ns = SW_NEVER;
    sw_recorder *recorder = &profiler->recorder;
    sw_result result = sw_options_settle(options, &profiler->options);
    if (result == SW_RESULT_OK && running)
        result = SW_FAILURE(SW_RESULT_RUNNING, "this process already has a profiler");
    if (result == SW_RESULT_OK)
        result = sw_uploader_open(profiler->options, &recorder->uploader);
    if (result != SW_RESULT_OK)
        return result;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_hooks);
    result = hooks_installed ? sw_recorder_start(recorder, profiler->options) : SW_FAILURE_MEMORY();
    const sw_spool *spool = sw_uploader_spool(recorder->uploader);
    if (result == SW_RESULT_OK)
        result = sw_crash_start(profiler->options, spool ? spool->note : NULL, spool, &recorder->sampler.modules);
    return result == SW_RESULT_OK ? start_threads(profiler) : abandon_start(recorder, result);
}

static sw_result leave_library(sw_host_state host, sw_result result)
{
    sw_library_leave(host);
    return result;
}

sw_result sw_profiler_start(const sw_options *options, sw_profiler **profiler)
{
    if (!profiler)
        return SW_FAILURE(SW_RESULT_INVALID, "sw_profiler_start was given no place for the handle");
    *profiler = NULL;
    sw_host_state host = sw_library_enter();
    sw_profiler *created = calloc(1, sizeof *created);
    sw_result result = created ? start(created, options) : SW_FAILURE_MEMORY();
    if (result == SW_RESULT_OK)
        running = *profiler = created;
    else if (created && !created->thread_is_stuck)
        destroy(created);
    return leave_library(host, result);
}

static sw_result not_running(void)
{
    return SW_FAILURE(SW_RESULT_NOT_RUNNING, "this profiler belongs to the parent process, or was stopped by exit()");
}

static sw_result check_signal(const sw_profiler *profiler, sw_result result)
{
    if (result == SW_RESULT_OK && profiler->recorder.signal_lost)
        return SW_FAILURE(SW_RESULT_SIGNAL_IN_USE, "sampling ended when the program took SIGPROF for itself");
    return result;
}

static sw_result flush(sw_profiler *profiler, int64_t deadline_ns)
{
    sw_uploader *uploader = profiler->recorder.uploader;
    uint64_t lost_batches = sw_uploader_totals(uploader).lost_batches;
    sw_worker *worker = &profiler->worker;
    sw_worker_lock(worker);
    uint64_t flush_number = ++profiler->flushes_asked;
    sw_bell_ring(&profiler->recorder.sampler.bell);
    while (profiler->flushes_done < flush_number && !worker->finished && sw_worker_wait(worker, deadline_ns))
        continue;
    bool queued = profiler->flushes_done >= flush_number;
    sw_worker_unlock(worker);
    if (!queued)
        return SW_FAILURE(SW_RESULT_UNDELIVERED, "the time ran out before the upload began");
    return check_signal(profiler, sw_uploader_flush(uploader, lost_batches, deadline_ns));
}

sw_result sw_profiler_flush(sw_profiler *profiler, uint32_t timeout_ms)
{
    if (!profiler)
        return SW_RESULT_OK;
    if (profiler != running || is_inherited(profiler))
        return not_running();
    sw_host_state host = sw_library_enter();
    return leave_library(host, flush(profiler, sw_now() + timeout_ms * SW_MILLISECOND));
}

static sw_result stop(sw_profiler *profiler, int64_t timeout_ns)
{
    if (!halt(profiler, timeout_ns))
        return SW_FAILURE(SW_RESULT_UNDELIVERED, "the time ran out before the last upload began");
    sw_result result = profiler->last_result;
    if (result != SW_RESULT_OK)
        sw_result_set_detail("%s", profiler->last_detail);
    result = check_signal(profiler, result);
    destroy(profiler);
    return result;
}

sw_result sw_profiler_stop(sw_profiler *profiler, uint32_t timeout_ms)
{
    if (!profiler)
        return SW_RESULT_OK;
    sw_profiler *expected = profiler;
    if (is_inherited(profiler) || !atomic_compare_exchange_strong(&running, &expected, NULL))
        return not_running();
    sw_host_state host = sw_library_enter();
    return leave_library(host, stop(profiler, timeout_ms * SW_MILLISECOND));
}

static void set_paused(const sw_profiler *profiler, bool paused)
{
    if (!profiler || profiler != running || is_inherited(profiler))
        return;
    sw_host_state host = sw_library_enter();
    sw_gate_set(SW_GATE_PAUSED, paused);
    sw_library_leave(host);
}

void sw_profiler_pause(sw_profiler *profiler)
{
    set_paused(profiler, true);
}

void sw_profiler_resume(sw_profiler *profiler)
{
    set_paused(profiler, false);
}

uint64_t sw_profiler_statistic(const sw_profiler *profiler, sw_statistic statistic)
{
    if (!profiler || is_inherited(profiler))
        return 0;
    const sw_recorder *recorder = &profiler->recorder;
    sw_upload_totals uploads = sw_uploader_totals(recorder->uploader);
    switch (statistic) {
    case SW_STATISTIC_SAMPLES_RECORDED:
        return recorder->recorded_samples;
    case SW_STATISTIC_SAMPLES_DELIVERED:
        return uploads.delivered_samples;
    case SW_STATISTIC_SAMPLES_DROPPED:
        return recorder->sampler.shared->dropped_weight + uploads.lost_samples;
    case SW_STATISTIC_FAILED_UPLOADS:
        return uploads.failed_attempts;
    case SW_STATISTIC_OVERHEAD_NS:
        return (uint64_t)recorder->overhead_ns;
    }
    return 0;
}
