#include "record/recorder.h"

#include "base/result.h"
#include "instrument/context.h"
#include "instrument/gate.h"
#include "record/hooks.h"
#include "record/process_status.h"
#include "record/threads.h"
#include "record/timeline.h"

/* Scans come soon after a library is loaded, since it may start threads before it is hooked, and then ever more seldom.
 * With thousands of threads, they are held to this fraction of a core, beyond a free first part. */
#define SCAN_PAUSE_LEAST_NS (2 * SW_MILLISECOND)
#define SCAN_PAUSE_NS SW_SECOND
#define SCAN_COST_RATIO 1000
#define SCAN_FREE_NS 200000
#define SCAN_PAUSE_MAX_NS (2 * SW_SECOND)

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

static bool locate(void *context, uint64_t address, sw_code_place *place)
{
    const sw_recorder *recorder = context;
    sw_module *module = sw_module_map_find(recorder->sampler.modules, address);
    module = module ? module : sw_module_map_find(recorder->replaced_modules, address);
    if (module && place)
        *place = (sw_code_place){module->path, module->build_id, address - module->start + module->file_offset,
                                 sw_module_function_name(module, address)};
    return module != NULL;
}

static void name_thread(void *context, pid_t thread_id, char name[SW_THREAD_NAME_SIZE])
{
    (void)context;
    sw_threads_name(thread_id, name);
}

static void set_modules(sw_recorder *recorder, const sw_module_map *replaced)
{
    recorder->replaced_modules = replaced;
    sw_batch_set_source(&recorder->batch, (sw_batch_source){getpid(), locate, name_thread, recorder});
}

static sw_result start(sw_recorder *recorder)
{
    recorder->counted_cpu_ns = sw_clock_read(CLOCK_PROCESS_CPUTIME_ID);
    recorder->rows.live_heap.table = &sw_own_live_table;
    int64_t cpu_before_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    sw_result result = sw_sampler_start(&recorder->sampler, highest_rate(recorder));
    if (result == SW_RESULT_OK)
        result = sw_hooks_start(recorder->options, &sw_own_live_table);
    if (result != SW_RESULT_OK)
        return result;
    recorder->set_up_cpu_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;

    /* What earlier profilers left behind. Their events are known by their times. */
    sw_names_take_sums(NULL, NULL);
    recorder->reported_drops = (sw_drops){.spans = sw_dropped_spans, .other = sw_dropped_other};

    recorder->start_ns = sw_now();
    sw_batch_begin(&recorder->batch, recorder->start_ns);
    set_modules(recorder, NULL);
    recorder->period_ns = SW_SECOND / option(recorder, SW_OPTION_RATE);
    recorder->scan_pause_ns = SCAN_PAUSE_LEAST_NS;
    sw_threads_start(recorder->sampler.ticket, sw_random(), true);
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

/* Of the library's threads, and of its start. */
static int64_t own_cpu_ns(const sw_recorder *recorder)
{
    return recorder->set_up_cpu_ns + sw_clock_read(CLOCK_THREAD_CPUTIME_ID) +
           sw_uploader_totals(recorder->uploader).cpu_ns;
}

/* What the batch would say if it ended now. */
static sw_batch_facts gather_facts(const sw_recorder *recorder)
{
    sw_upload_totals uploads = sw_uploader_totals(recorder->uploader);
    uint64_t dropped_samples = recorder->sampler.shared->dropped_weight + uploads.unreported.samples;
    int64_t overhead_ns = own_cpu_ns(recorder) + recorder->sampler.shared->handler_ns;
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
    sw_waits_begin_batch(&recorder->rows.waits);
}

/* False if there was nothing to send. */
static bool send_batch(sw_recorder *recorder)
{
    sw_batch *batch = &recorder->batch;
    sw_batch_facts facts = gather_facts(recorder);
    if (sw_batch_is_empty(batch) && !facts.drops.samples && !facts.drops.spans && !facts.drops.other)
        return false;
    sw_batch_send(batch, &facts, recorder->uploader, SW_OWN_SENDER);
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
        sw_live_heap_snapshot(&recorder->rows.live_heap, &recorder->batch);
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
        set_modules(recorder, replaced);
        recorder->next_scan_ns = sw_earlier(recorder->next_scan_ns, recorder->earliest_scan_ns);
        recorder->scan_pause_ns = SCAN_PAUSE_LEAST_NS;
    }
    recorder->batch.role = sw_role_of_this_process();
    const sw_ring_ends *ends = sampler->ring.ends;
    sw_sample sample;
    for (size_t end = ends->head; ends->tail < end && sw_sampler_take(sampler, &sample);) {
        uint32_t periods = sw_sample_rows_add(&recorder->rows, &sample, recorder->options, &recorder->batch);
        recorder->recorded_samples += periods;
        recorder->balance.unexplained_ns -= periods * recorder->period_ns;
        send_if_full(recorder);
    }
    if (replaced)
        set_modules(recorder, NULL);
    sw_sampler_retire_modules(replaced);

    sw_event event;
    for (size_t end = sw_event_ring_ends.head; sw_event_ring_ends.tail < end && sw_event_take(&event);) {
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
    }
    set_timers(recorder);
}

static bool was_recorded(const sw_recorder *recorder)
{
    return sw_is_recording() || sw_gate_closed_ns >= recorder->batch.start_ns;
}

/* Brings the batch up to now, with all the CPU that the process has used outside its blind spots. */
static void catch_up(sw_recorder *recorder, bool exactly)
{
    /* In this order, each sample that the process's clock includes has been counted. */
    int64_t own_ns = own_cpu_ns(recorder);
    int64_t cpu_ns = sw_clock_read(CLOCK_PROCESS_CPUTIME_ID) - sw_gate_blind_cpu_ns();
    empty_rings(recorder, sw_sampler_refresh_modules(&recorder->sampler));
    recorder->balance.unexplained_ns += cpu_ns - recorder->counted_cpu_ns;
    recorder->balance.profiler_ns +=
        sw_earlier(own_ns - recorder->counted_own_cpu_ns, cpu_ns - recorder->counted_cpu_ns);
    recorder->counted_cpu_ns = cpu_ns;
    recorder->counted_own_cpu_ns = own_ns;
    if (was_recorded(recorder))
        recorder->recorded_samples +=
            (uint64_t)sw_cpu_balance_settle(&recorder->balance, &recorder->batch, recorder->period_ns, exactly);
}

void sw_recorder_send(sw_recorder *recorder, bool is_due)
{
    /* A batch that was recorded in part says for how long it was not. One that is all blind spot is not sent. */
    if (was_recorded(recorder))
        sw_gate_report_blind_spot();
    catch_up(recorder, !is_due);
    if (was_recorded(recorder)) {
        add_snapshot(recorder);
        if (is_due || !sw_batch_is_empty(&recorder->batch)) {
            sw_process_status status = sw_process_status_read(0);
            sw_process_status_add_gauges(&status, &recorder->batch);
        }
    }
    if (!send_batch(recorder) && is_due) {
        sw_bytes body = sw_idle_encode(recorder->options);
        sw_uploader_enqueue_idle(recorder->uploader, &body);
        begin_batch(recorder, sw_now());
    }
    sw_threads_renew_timers();
}

void sw_recorder_keep_draft(sw_recorder *recorder)
{
    catch_up(recorder, false);
    if (sw_batch_is_empty(&recorder->batch))
        return;
    sw_batch_facts facts = gather_facts(recorder);
    sw_bytes body = sw_batch_encode(&recorder->batch, &facts);
    sw_uploader_keep_draft(recorder->uploader, &body, recorder->batch.weight);
}

static void stop(sw_recorder *recorder)
{
    sw_hooks_stop();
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
    sw_sample_rows_free(&recorder->rows);
    if (!sw_sampler_stop(&recorder->sampler))
        return false;
    sw_sampler_free(&recorder->sampler);
    return true;
}

void sw_recorder_forget(void)
{
    sw_hooks_forget();
    process_is_held = false;
}
