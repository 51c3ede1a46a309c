#include "record/recorder.h"

#include "base/result.h"
#include "instrument/context.h"
#include "instrument/gate.h"
#include "record/heap_hooks.h"
#include "record/lock_hooks.h"
#include "record/sigwait_hooks.h"
#include "record/thread_hooks.h"
#include "record/threads.h"
#include "record/timeline.h"

/* Scans come soon after a library is loaded, since it may start threads before it is hooked, and then ever more seldom.
 * With thousands of threads, they are held to this fraction of a core, beyond a free first part. */
#define SCAN_PAUSE_LEAST_NS (2 * SW_MILLISECOND)
#define SCAN_PAUSE_NS SW_SECOND
#define SCAN_COST_RATIO 1000
#define SCAN_FREE_NS 200000
#define SCAN_PAUSE_MAX_NS (2 * SW_SECOND)

/* The longest tick that Linux can be built with. */
#define KERNEL_TICK_NS (10 * SW_MILLISECOND)

/* What the ring is sized for when allocations or waits are recorded too. */
#define HOOK_RATE_HZ 4000

/* Batches that fill up faster than this do not each repeat the live heap. */
#define SNAPSHOT_PAUSE_NS SW_SECOND

static atomic_bool process_is_held;

static int64_t option(const sw_recorder *recorder, sw_option which)
{
    return recorder->options->numbers[which];
}

static void set_timers(const sw_recorder *recorder)
{
    /* A short pause leaves the CPU timers running. Those on the wall clock would go on waking the host's threads. */
    bool with_wall = option(recorder, SW_OPTION_WALL) && sw_is_recording();
    sw_threads_set_periods(sw_gate_holds(SW_GATE_DISABLED) ? 0 : recorder->period_ns,
                           with_wall ? SW_SECOND / option(recorder, SW_OPTION_WALL_RATE) : 0);
}

static int64_t highest_rate(const sw_recorder *recorder)
{
    int64_t rate_hz = option(recorder, SW_OPTION_RATE);
    if (option(recorder, SW_OPTION_STEERING) && option(recorder, SW_OPTION_MAX_RATE) > rate_hz)
        rate_hz = option(recorder, SW_OPTION_MAX_RATE);
    bool has_more =
        option(recorder, SW_OPTION_WALL) || option(recorder, SW_OPTION_HEAP) || option(recorder, SW_OPTION_CONTENTION);
    return has_more ? HOOK_RATE_HZ : rate_hz;
}

static sw_result start_hooks(const sw_recorder *recorder)
{
    sw_thread_hooks_install();
    sw_sigwait_hooks_install();
    if ((option(recorder, SW_OPTION_HEAP) && !sw_heap_hooks_start(option(recorder, SW_OPTION_HEAP_PERIOD))) ||
        (option(recorder, SW_OPTION_CONTENTION) && !sw_lock_hooks_start(option(recorder, SW_OPTION_CONTENTION_MIN))))
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "the options heap and contention need a dynamically linked C library");
    return SW_RESULT_OK;
}

static sw_result start(sw_recorder *recorder)
{
    int64_t cpu_before_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    sw_result result = sw_sampler_start(&recorder->sampler, highest_rate(recorder));
    if (result == SW_RESULT_OK)
        result = start_hooks(recorder);
    if (result != SW_RESULT_OK)
        return result;
    recorder->set_up_cpu_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;

    /* What earlier profilers left behind. Their events are known by their times. */
    sw_names_take_sums(NULL, NULL);
    recorder->reported_drops = (sw_drops){.spans = sw_dropped_spans, .other = sw_dropped_other};

    recorder->start_ns = sw_now();
    sw_batch_begin(&recorder->batch, recorder->start_ns);
    sw_batch_set_modules(&recorder->batch, (sw_batch_modules){.current = recorder->sampler.modules});
    recorder->period_ns = SW_SECOND / option(recorder, SW_OPTION_RATE);
    recorder->scan_pause_ns = SCAN_PAUSE_LEAST_NS;
    recorder->host_cpu_before_ns = sw_clock_read(CLOCK_PROCESS_CPUTIME_ID);
    sw_threads_start(recorder->sampler.ticket);
    sw_gate_start();
    set_timers(recorder);
    pid_t own_ids[SW_OWN_THREAD_COUNT] = {sw_uploader_totals(recorder->uploader).thread_id};
    return sw_threads_scan(own_ids, &recorder->thread_count);
}

sw_result sw_recorder_start(sw_recorder *recorder, const sw_options *options)
{
    if (atomic_exchange(&process_is_held, true))
        return SW_FAILURE(SW_RESULT_RUNNING, "this process already has a profiler");
    recorder->holds_process = true;
    recorder->options = options;
    sw_result result = start(recorder);
    if (result != SW_RESULT_OK)
        sw_recorder_free(recorder);
    return result;
}

static uint64_t samples_accounted_for(const sw_recorder *recorder)
{
    return recorder->recorded_samples + recorder->sampler.dropped_weight + recorder->missed_samples;
}

static int64_t host_cpu_ns(const sw_recorder *recorder)
{
    int64_t cpu_ns = sw_clock_read(CLOCK_PROCESS_CPUTIME_ID);
    cpu_ns -= sw_clock_read(CLOCK_THREAD_CPUTIME_ID) + sw_uploader_totals(recorder->uploader).cpu_ns;
    return cpu_ns - sw_gate_blind_cpu_ns();
}

/* The process's CPU clock also counts threads that have no timer, or that block SIGPROF. What it shows beyond the
 * samples, and beyond what each thread may have used since its last one, was missed. */
static void count_missed(sw_recorder *recorder, int64_t cpu_ns)
{
    int64_t pending_ns = (int64_t)(recorder->thread_count + 2) * (recorder->period_ns + KERNEL_TICK_NS);
    int64_t used = (cpu_ns - recorder->host_cpu_before_ns - pending_ns) / recorder->period_ns;
    int64_t seen = (int64_t)(samples_accounted_for(recorder) - recorder->samples_before);
    if (used > seen)
        recorder->missed_samples += (uint64_t)(used - seen);
}

/* What the batch would say if it ended now. */
static sw_batch_facts gather_facts(const sw_recorder *recorder)
{
    sw_upload_totals uploads = sw_uploader_totals(recorder->uploader);
    uint64_t dropped_samples = recorder->sampler.dropped_weight + recorder->missed_samples + uploads.unreported.samples;
    int64_t overhead_ns = recorder->set_up_cpu_ns + sw_clock_read(CLOCK_THREAD_CPUTIME_ID) + uploads.cpu_ns +
                          recorder->sampler.handler_ns;
    const sw_drops *reported = &recorder->reported_drops;
    return (sw_batch_facts){.options = recorder->options,
                            .period_ns = recorder->period_ns,
                            .duration_ns = sw_now() - recorder->batch.start_ns,
                            .drops = {dropped_samples - reported->samples,
                                      sw_dropped_spans + uploads.unreported.spans - reported->spans,
                                      sw_dropped_other + uploads.unreported.other - reported->other},
                            .overhead_ns = overhead_ns - recorder->overhead_ns};
}

static void begin_batch(sw_recorder *recorder, int64_t start_ns)
{
    sw_batch_begin(&recorder->batch, start_ns);
    sw_waits_begin_batch(&recorder->waits);
}

/* False if there was nothing to send. */
static bool send_batch(sw_recorder *recorder)
{
    sw_batch *batch = &recorder->batch;
    sw_batch_facts facts = gather_facts(recorder);
    if (sw_batch_is_empty(batch) && !facts.drops.samples && !facts.drops.spans && !facts.drops.other)
        return false;
    /* A query hears of drops only from the batches that offer its type. */
    if (facts.drops.other) {
        batch->has_profile[SW_PROFILE_WALL] |= option(recorder, SW_OPTION_WALL) != 0;
        batch->has_profile[SW_PROFILE_ALLOCATIONS] |= option(recorder, SW_OPTION_HEAP) != 0;
    }
    sw_bytes body = sw_batch_encode(batch, &facts);
    sw_batch_tally tally = {.samples = batch->weight,
                            .besides = {facts.drops.samples, batch->span_count + facts.drops.spans,
                                        batch->other_count + facts.drops.other}};
    sw_uploader_add(recorder->uploader, &body, tally);
    recorder->reported_drops.samples += facts.drops.samples;
    recorder->reported_drops.spans += facts.drops.spans;
    recorder->reported_drops.other += facts.drops.other;
    recorder->overhead_ns += facts.overhead_ns;
    begin_batch(recorder, batch->start_ns + facts.duration_ns);
    return true;
}

static void add_snapshot(sw_recorder *recorder)
{
    if (option(recorder, SW_OPTION_HEAP))
        sw_live_heap_snapshot(&recorder->live_heap, &recorder->batch);
    recorder->snapshot_ns = sw_now();
}

static void send_if_full(sw_recorder *recorder)
{
    if (!sw_batch_is_full(&recorder->batch))
        return;
    if (sw_now() >= recorder->snapshot_ns + SNAPSHOT_PAUSE_NS)
        add_snapshot(recorder);
    send_batch(recorder);
}

static void add_row(sw_batch *batch, const sw_sample *sample, sw_profile profile, int64_t value, int64_t second_value)
{
    sw_batch_sample row = {.time_ns = sample->facts.time_ns,
                           .span_id = sample->facts.span_id,
                           .values = {value, second_value},
                           .profile = profile};
    row.track = sw_batch_thread_track(batch, sample->facts.thread_id);
    row.stack = sw_batch_stack_of(batch, &sample->stack);
    row.attributes = sw_batch_labels(batch, sample->labels);
    sw_batch_add_sample(batch, &row);
}

static void add_sample(sw_recorder *recorder, const sw_sample *sample)
{
    sw_batch *batch = &recorder->batch;
    const sw_sample_facts *facts = &sample->facts;
    switch ((sw_sample_kind)facts->kind) {
    case SW_SAMPLE_CPU:
        add_row(batch, sample, SW_PROFILE_CPU, facts->weight, 0);
        recorder->recorded_samples += facts->weight;
        break;
    case SW_SAMPLE_WALL:
        add_row(batch, sample, SW_PROFILE_WALL, facts->weight * (SW_SECOND / option(recorder, SW_OPTION_WALL_RATE)), 0);
        break;
    case SW_SAMPLE_ALLOCATION:
        add_row(batch, sample, SW_PROFILE_ALLOCATIONS, facts->allocation.bytes, facts->allocation.objects);
        sw_live_heap_add(&recorder->live_heap, sample);
        break;
    case SW_SAMPLE_WAIT:
        sw_waits_add_wait(&recorder->waits, sample, batch);
        break;
    case SW_SAMPLE_RELEASE:
        sw_waits_add_release(&recorder->waits, sample);
        break;
    }
}

static void add_sum(void *batch, sw_name name, int64_t sum)
{
    sw_batch_add_to_counter(batch, name, (sw_label_list){0}, sw_now(), sum);
}

static bool is_filled_beyond(const sw_recorder *recorder, size_t parts)
{
    const sw_ring *samples = &recorder->sampler.ring;
    return sw_ring_used(samples) > samples->capacity / parts ||
           sw_ring_used(&sw_event_ring) > sw_event_ring.capacity / parts;
}

/* `replaced` is from sw_sampler_refresh_modules, just now. Each loop stops at the records of now, even if the host's
 * threads write them faster than this one reads. */
static void empty_rings(sw_recorder *recorder, sw_module_map *replaced)
{
    sw_sampler *sampler = &recorder->sampler;
    if (replaced) {
        sw_batch_set_modules(&recorder->batch, (sw_batch_modules){sampler->modules, replaced});
        recorder->next_scan_ns = sw_earlier(recorder->next_scan_ns, recorder->earliest_scan_ns);
        recorder->scan_pause_ns = SCAN_PAUSE_LEAST_NS;
    }
    sw_sample sample;
    for (size_t end = sampler->ring.head; sampler->ring.tail < end && sw_sampler_take(sampler, &sample);) {
        add_sample(recorder, &sample);
        send_if_full(recorder);
    }
    if (replaced)
        sw_batch_set_modules(&recorder->batch, (sw_batch_modules){.current = sampler->modules});
    sw_sampler_retire_modules(replaced);

    sw_event event;
    for (size_t end = sw_event_ring.head; sw_event_ring.tail < end && sw_event_take(&event);) {
        if (event.head.time_ns >= recorder->start_ns)
            sw_timeline_add(&recorder->batch, &event);
        send_if_full(recorder);
    }
    sw_names_take_sums(add_sum, &recorder->batch);
}

static void scan_threads(sw_recorder *recorder)
{
    pid_t own_ids[SW_OWN_THREAD_COUNT] = {sw_thread_id(), sw_uploader_totals(recorder->uploader).thread_id,
                                          recorder->keeper_id};
    int64_t cpu_before_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    sw_threads_scan(own_ids, &recorder->thread_count);
    int64_t cost_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    int64_t now_ns = sw_now();
    recorder->earliest_scan_ns = now_ns + sw_earlier((cost_ns - SCAN_FREE_NS) * SCAN_COST_RATIO, SCAN_PAUSE_MAX_NS);
    recorder->next_scan_ns = now_ns + recorder->scan_pause_ns;
    recorder->scan_pause_ns = sw_earlier(2 * recorder->scan_pause_ns, SCAN_PAUSE_NS);
}

bool sw_recorder_collect(sw_recorder *recorder)
{
    if (!recorder->signal_lost && !sw_sampler_owns_signal()) {
        sw_threads_stop();
        recorder->signal_lost = true;
    }
    recorder->rings_fill_fast = is_filled_beyond(recorder, 8);
    bool scan_is_due = sw_now() >= recorder->next_scan_ns && sw_now() >= recorder->earliest_scan_ns;
    uint64_t recorded_before = recorder->recorded_samples;

    /* Most of what it costs to read a few records is in bringing the tables back into the processor's caches, so they
     * wait for the next scan, which may forget the names of their threads. */
    sw_module_map *replaced = sw_sampler_refresh_modules(&recorder->sampler);
    if (replaced || scan_is_due)
        recorder->sampler.wants_unknown_code = true;
    if (replaced || scan_is_due || is_filled_beyond(recorder, 16))
        empty_rings(recorder, replaced);
    else
        sw_names_take_sums(add_sum, &recorder->batch);
    if (!scan_is_due)
        return true;
    scan_threads(recorder);
    return recorder->recorded_samples > recorded_before || recorder->thread_count != 1 || !sw_threads_main_has_ended();
}

void sw_recorder_steer(sw_recorder *recorder, bool enabled, int64_t rate_hz)
{
    sw_gate_set(SW_GATE_DISABLED, !enabled);
    if (SW_SECOND / rate_hz != recorder->period_ns) {
        sw_threads_set_periods(0, 0);
        sw_recorder_send(recorder, false);
        recorder->period_ns = SW_SECOND / rate_hz;
        recorder->host_cpu_before_ns = host_cpu_ns(recorder);
        recorder->samples_before = samples_accounted_for(recorder);
    }
    set_timers(recorder);
}

void sw_recorder_send(sw_recorder *recorder, bool say_if_idle)
{
    /* A batch that was recorded in part says for how long it was not. One that is all blind spot is not sent. */
    bool was_recorded = sw_is_recording() || sw_gate_closed_ns >= recorder->batch.start_ns;
    if (was_recorded)
        sw_gate_report_blind_spot();
    /* In this order, each sample that the process's clock includes has been counted. */
    int64_t cpu_ns = host_cpu_ns(recorder);
    empty_rings(recorder, sw_sampler_refresh_modules(&recorder->sampler));
    count_missed(recorder, cpu_ns);
    if (was_recorded)
        add_snapshot(recorder);
    if (!send_batch(recorder) && say_if_idle) {
        sw_bytes body = sw_idle_encode(recorder->options);
        sw_uploader_enqueue_idle(recorder->uploader, &body);
        begin_batch(recorder, sw_now());
    }
    sw_threads_renew_timers();
}

void sw_recorder_keep_draft(sw_recorder *recorder)
{
    empty_rings(recorder, sw_sampler_refresh_modules(&recorder->sampler));
    if (sw_batch_is_empty(&recorder->batch))
        return;
    sw_batch_facts facts = gather_facts(recorder);
    sw_bytes body = sw_batch_encode(&recorder->batch, &facts);
    sw_uploader_keep_draft(recorder->uploader, &body, recorder->batch.weight);
}

static void stop(sw_recorder *recorder)
{
    sw_threads_stop();
    sw_gate_set(SW_GATE_STOPPED, true);
    sw_heap_hooks_stop();
    sw_lock_hooks_stop();
    sw_sampler_stop(&recorder->sampler);
}

static void release_process(sw_recorder *recorder)
{
    sw_threads_free();
    recorder->holds_process = false;
    process_is_held = false;
}

void sw_recorder_finish(sw_recorder *recorder)
{
    stop(recorder);
    sw_recorder_send(recorder, false);
    release_process(recorder);
}

bool sw_recorder_free(sw_recorder *recorder)
{
    if (recorder->holds_process) {
        stop(recorder);
        release_process(recorder);
    }
    sw_batch_free(&recorder->batch);
    sw_live_heap_free(&recorder->live_heap);
    sw_waits_free(&recorder->waits);
    if (!sw_sampler_stop(&recorder->sampler))
        return false;
    sw_sampler_free(&recorder->sampler);
    return true;
}

void sw_recorder_forget(void)
{
    sw_context_forget();
    sw_sampler_forget();
    sw_threads_forget();
    sw_heap_hooks_stop();
    sw_lock_hooks_forget();
    process_is_held = false;
}
