#include "record/recorder.h"

#include <unistd.h>

#include "base/system.h"
#include "record/encode.h"

/* With thousands of threads, listing them is held to this fraction of a core, beyond a free first part. */
#define SCAN_COST_RATIO 1000
#define SCAN_FREE_NS 200000
#define SCAN_PAUSE_MAX_NS (2 * SW_SECOND)

/* The longest tick that Linux can be built with. */
#define KERNEL_TICK_NS (10 * SW_MILLISECOND)

static void begin_batch(sw_recorder *recorder, int64_t now_ns)
{
    recorder->batch_start_ns = now_ns;
    recorder->batch_start_unix_ns = sw_clock_read(CLOCK_REALTIME) - (sw_now() - now_ns);
}

sw_result sw_recorder_start(sw_recorder *recorder, const sw_options *options)
{
    int64_t cpu_before_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    recorder->options = options;
    sw_result result = sw_sampler_start(&recorder->sampler, options->numbers[SW_OPTION_RATE]);
    if (result != SW_RESULT_OK)
        return result;
    recorder->set_up_cpu_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;

    begin_batch(recorder, sw_now());
    recorder->process_cpu_at_start_ns = sw_clock_read(CLOCK_PROCESS_CPUTIME_ID);
    recorder->threads.period_ns = SW_SECOND / options->numbers[SW_OPTION_RATE];
    recorder->threads.ticket = recorder->sampler.ticket;
    result = sw_threads_scan(&recorder->threads);
    if (result != SW_RESULT_OK)
        sw_recorder_free(recorder);
    return result;
}

/* The process's CPU clock also counts threads that ended before a scan found them, or that block SIGPROF. What it shows
 * beyond the samples, and beyond what each thread may have used since its last one, was missed. */
static void count_missed(sw_recorder *recorder, int64_t process_cpu_ns, int64_t own_cpu_ns)
{
    int64_t period_ns = recorder->threads.period_ns;
    int64_t pending_ns = (int64_t)(recorder->threads.count + 2) * (period_ns + KERNEL_TICK_NS);
    int64_t used = (process_cpu_ns - recorder->process_cpu_at_start_ns - own_cpu_ns - pending_ns) / period_ns;
    int64_t seen = (int64_t)(recorder->recorded_samples + recorder->sampler.dropped_weight + recorder->missed_samples);
    if (used > seen)
        recorder->missed_samples += (uint64_t)(used - seen);
}

static void send_batch(sw_recorder *recorder, bool even_if_empty)
{
    sw_upload_totals uploads = sw_uploader_totals(recorder->uploader);
    uint64_t drops = recorder->sampler.dropped_weight + recorder->missed_samples + uploads.unreported_drops;
    if (!even_if_empty && !recorder->batch.weight && drops == recorder->reported_drops)
        return;

    int64_t now = sw_now();
    int64_t overhead_ns = recorder->set_up_cpu_ns + sw_clock_read(CLOCK_THREAD_CPUTIME_ID) + uploads.cpu_ns +
                          recorder->sampler.handler_ns;
    sw_batch_facts facts = {.options = recorder->options,
                            .start_ns = recorder->batch_start_ns,
                            .start_unix_ns = recorder->batch_start_unix_ns,
                            .duration_ns = now - recorder->batch_start_ns,
                            .dropped_samples = drops - recorder->reported_drops,
                            .overhead_ns = overhead_ns - recorder->overhead_ns};
    sw_bytes body;
    sw_batch_encode(&recorder->batch, &facts, &body);
    sw_uploader_enqueue(recorder->uploader, &body, recorder->batch.weight, facts.dropped_samples);
    recorder->reported_drops = drops;
    recorder->overhead_ns = overhead_ns;
    sw_batch_free(&recorder->batch);
    begin_batch(recorder, now);
}

static void empty_ring(sw_recorder *recorder)
{
    sw_batch *batch = &recorder->batch;
    sw_module_map *replaced = sw_sampler_refresh_modules(&recorder->sampler);
    if (replaced)
        sw_batch_forget_addresses(batch);

    /* Stops at the samples of now, even if the host's threads write them faster than this one reads. */
    int64_t now = sw_now();
    for (sw_sample sample = {0}; sample.time_ns < now && sw_sampler_take(&recorder->sampler, &sample);) {
        uint32_t track = sw_batch_find_track(batch, sample.thread_id);
        if (!track)
            track = sw_batch_add_track(batch, sample.thread_id, sw_threads_name(&recorder->threads, sample.thread_id));
        sw_batch_add_sample(batch, &sample, track, (sw_batch_modules){recorder->sampler.modules, replaced});
        recorder->recorded_samples += sample.weight;
        if (sw_batch_is_full(batch))
            send_batch(recorder, false);
    }
    if (replaced)
        sw_batch_forget_addresses(batch);
    sw_sampler_retire_modules(replaced);
}

static void scan_threads(sw_recorder *recorder)
{
    sw_threads *threads = &recorder->threads;
    threads->own_ids[0] = gettid();
    threads->own_ids[1] = sw_uploader_totals(recorder->uploader).thread_id;
    threads->own_ids[2] = recorder->keeper_id;
    int64_t cpu_before_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    sw_threads_scan(threads);
    int64_t cost_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    recorder->next_scan_ns = sw_now() + sw_earlier((cost_ns - SCAN_FREE_NS) * SCAN_COST_RATIO, SCAN_PAUSE_MAX_NS);
}

bool sw_recorder_collect(sw_recorder *recorder)
{
    if (!recorder->signal_lost && !sw_sampler_owns_signal()) {
        sw_threads_disarm(&recorder->threads);
        recorder->signal_lost = true;
    }
    uint64_t recorded_before = recorder->recorded_samples;
    empty_ring(recorder);
    if (sw_now() < recorder->next_scan_ns)
        return true;
    scan_threads(recorder);
    return recorder->recorded_samples > recorded_before || !sw_threads_host_has_ended(&recorder->threads);
}

void sw_recorder_send(sw_recorder *recorder, bool even_if_empty)
{
    /* In this order, each sample that the process's clock includes has been counted. */
    int64_t process_cpu_ns = sw_clock_read(CLOCK_PROCESS_CPUTIME_ID);
    empty_ring(recorder);
    count_missed(recorder, process_cpu_ns,
                 sw_clock_read(CLOCK_THREAD_CPUTIME_ID) + sw_uploader_totals(recorder->uploader).cpu_ns);
    send_batch(recorder, even_if_empty);
    sw_threads_renew_timers(&recorder->threads);
}

void sw_recorder_finish(sw_recorder *recorder)
{
    sw_threads_disarm(&recorder->threads);
    sw_sampler_stop(&recorder->sampler);
    sw_recorder_send(recorder, false);
}

bool sw_recorder_free(sw_recorder *recorder)
{
    sw_threads_free(&recorder->threads);
    sw_batch_free(&recorder->batch);
    if (!sw_sampler_stop(&recorder->sampler))
        return false;
    sw_sampler_free(&recorder->sampler);
    return true;
}
