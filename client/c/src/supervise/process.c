#include "supervise/process.h"

#include <stdlib.h>
#include <string.h>

#include "crash/crash.h"
#include "record/process_status.h"

/* How long a process that cannot be watched is given to end, once it has begun to. */
#define EXIT_PATIENCE_NS (2 * SW_SECOND)

#define WEIGHT_MAX (1 << 24)

/* A slot that was used up to this far keeps its pages, which the next process would otherwise have to fault in. */
#define KEPT_RING_WORDS 4096

static const sw_crash_note *note_of(const sw_process *process)
{
    return (const sw_crash_note *)process->slot->crash_note;
}

sw_process sw_process_begin(sw_area *area, uint32_t number, sw_name_cache *names)
{
    sw_entry *entry = &area->entries[number];
    return (sw_process){.entry = entry,
                        .slot = sw_area_slot(area, number),
                        .names = names,
                        .id = entry->process_id,
                        .is_visible = !entry->pid_namespace && entry->process_id > 0,
                        .start_ns = sw_later(0, sw_earlier(entry->start_ns, sw_now()))};
}

/* A program's own handler may recover from a fault. False if the process has died of it, and nobody has waited. */
static bool review_note(sw_process *process)
{
    sw_crash_note *note = (sw_crash_note *)process->slot->crash_note;
    if (!note->signal || !process->is_visible)
        return true;
    sw_process_status status = sw_process_status_read(process->id);
    if (status.resident_bytes && !status.is_dumping_core &&
        note->time_unix_ns < sw_clock_read(CLOCK_REALTIME) - SW_CRASH_SURVIVAL_NS)
        note->signal = 0;
    return !status.has_ended;
}

bool sw_process_observe(sw_process *process)
{
    const sw_entry *entry = process->entry;
    bool is_alive = !entry->has_ended;
    int64_t cpu_ns = 0;
    if (is_alive && process->is_visible) {
        /* A clock that goes back is that of another process with the same id. */
        int64_t clock_ns = sw_clock_read(sw_process_clock(process->id));
        is_alive = clock_ns && clock_ns >= process->clock_ns && review_note(process);
        process->clock_ns = clock_ns;
        cpu_ns = is_alive && entry->state == SW_ENTRY_RUNNING ? clock_ns : 0;
    } else if (is_alive && entry->exit_cpu_ns) {
        process->exit_seen_ns = process->exit_seen_ns ? process->exit_seen_ns : sw_now();
        is_alive = sw_now() < process->exit_seen_ns + EXIT_PATIENCE_NS;
    }
    process->cpu_ns = sw_later(process->cpu_ns, sw_later(cpu_ns, sw_earlier(entry->cpu_ns, SW_CPU_MAX_NS)));
    return is_alive;
}

sw_role sw_process_role(const sw_process *process)
{
    sw_role role = process->entry->role;
    role.text[sizeof role.text - 1] = '\0';
    return role;
}

static bool locate(void *context, uint64_t address, sw_code_place *place)
{
    const sw_process *process = context;
    return sw_code_map_locate(&process->reading->code, process->names, process->is_visible ? process->id : 0, address,
                              place);
}

static void name_thread(void *context, pid_t thread_id, char name[SW_THREAD_NAME_SIZE])
{
    const sw_process *process = context;
    const sw_sample_facts *facts = process->reading->adding;
    memset(name, 0, SW_THREAD_NAME_SIZE);
    if (facts->thread_id == thread_id && facts->kind <= SW_SAMPLE_WALL)
        memcpy(name, facts->thread_name, sizeof facts->thread_name);
    else if (process->is_visible)
        sw_threads_read_name(thread_id, name);
}

static void set_source(sw_process *process, sw_stream *stream)
{
    sw_batch_set_source(&stream->batch, (sw_batch_source){process->id, locate, name_thread, process});
}

/* False if it is not to be added. Samples from before a change of rate count in the periods of now. */
static bool adapt_sample(const sw_process *process, sw_sample *sample, int64_t period_ns)
{
    sw_sample_facts *facts = &sample->facts;
    sample->labels = (sw_label_list){0};
    facts->time_ns = sw_later(process->start_ns, sw_earlier(facts->time_ns, sw_now()));
    if (!period_ns)
        return false;
    if (facts->kind == SW_SAMPLE_ALLOCATION)
        return facts->allocation.bytes > 0 && facts->allocation.bytes < INT64_MAX / SW_LIVE_SLOT_COUNT;
    if (facts->kind > SW_SAMPLE_WALL)
        return facts->contention.duration_ns >= 0 && facts->contention.duration_ns < SW_CPU_MAX_NS;
    if (facts->weight > WEIGHT_MAX || facts->period_ns > SW_SECOND)
        return false;
    if (facts->kind != SW_SAMPLE_WALL && facts->period_ns != period_ns)
        facts->weight =
            (uint32_t)sw_earlier(sw_periods_in((int64_t)facts->weight * facts->period_ns, period_ns), WEIGHT_MAX);
    return facts->weight != 0;
}

static void add_sample(sw_process *process, sw_stream *stream, sw_sample *sample)
{
    sw_slot_reading *reading = process->reading;
    int64_t period_ns = sw_stream_period_ns(stream);
    if (sample->facts.kind == SW_SAMPLE_MODULE) {
        sw_code_map_add(&reading->code, sample->stack.addresses, sample->stack.depth);
        set_source(process, stream);
    } else if (adapt_sample(process, sample, period_ns)) {
        reading->adding = &sample->facts;
        if (reading->batch_id != stream->batch.id[0])
            sw_waits_begin_batch(&reading->rows.waits);
        reading->batch_id = stream->batch.id[0];
        int64_t periods = sw_sample_rows_add(&reading->rows, sample, stream->outlet->options, &stream->batch);
        stream->balance.unexplained_ns = sw_later(stream->balance.unexplained_ns - periods * period_ns, -SW_CPU_MAX_NS);
    }
    if (sw_batch_is_full(&stream->batch))
        sw_stream_send(stream, SW_SEND_FULL);
}

static bool take_sample(sw_process *process, sw_sample *sample)
{
    sw_sampler *sampler = &process->reading->sampler;
    size_t program_start = process->slot->program_start;
    if (sw_sampler_take(sampler, sample))
        return true;
    sw_ring_skip_to(&sampler->ring, program_start);
    return sw_sampler_take(sampler, sample);
}

static void read_slot(sw_process *process, sw_stream *stream)
{
    sw_slot *slot = process->slot;
    if (!process->reading && (process->reading = calloc(1, sizeof *process->reading))) {
        sw_sampler_use_ring(&process->reading->sampler, &slot->sampler, slot->ring_words, SW_SLOT_RING_WORDS);
        process->reading->rows.live_heap.table = &slot->live_table;
        set_source(process, stream);
    }
    if (!process->reading)
        return;
    sw_sample sample;
    for (size_t left = SW_SLOT_RING_WORDS / SW_WORDS_OF(sw_sample_facts); left-- && take_sample(process, &sample);)
        add_sample(process, stream, &sample);
    stream->drops.samples += (uint32_t)atomic_exchange(&slot->sampler.dropped_weight, 0);
    stream->drops.other += (uint32_t)atomic_exchange(&slot->dropped_other, 0);
    stream->overhead_ns += sw_later(0, sw_earlier(atomic_exchange(&slot->sampler.handler_ns, 0), SW_SECOND * 3600));
}

void sw_process_read(sw_process *process, sw_stream *stream)
{
    sw_entry *entry = process->entry;
    stream->batch.role = sw_process_role(process);
    if (entry->uses_slot)
        read_slot(process, stream);
    int64_t used_ns = process->cpu_ns - sw_later(0, sw_earlier(atomic_exchange(&entry->counted_cpu_ns, process->cpu_ns),
                                                               process->cpu_ns));
    int64_t set_up_ns = sw_later(0, sw_earlier(atomic_exchange(&entry->set_up_ns, 0), SW_SECOND * 3600));
    int64_t exit_cpu_ns = entry->exit_cpu_ns;
    if (!stream->orders.enabled)
        return;
    stream->balance.unexplained_ns = sw_earlier(stream->balance.unexplained_ns + used_ns, SW_CPU_MAX_NS);
    stream->balance.profiler_ns += set_up_ns;
    if (exit_cpu_ns > 0 && exit_cpu_ns < process->cpu_ns)
        stream->balance.exit_ns += sw_earlier(used_ns, process->cpu_ns - exit_cpu_ns);
    stream->overhead_ns += set_up_ns;
}

void sw_process_add_gauges(const sw_process *process, sw_stream *stream)
{
    if (!process->is_visible || process->entry->state != SW_ENTRY_RUNNING || !stream->orders.enabled)
        return;
    sw_process_status status = sw_process_status_read(process->id);
    sw_process_status_add_gauges(&status, &stream->batch);
}

bool sw_process_has_crashed(const sw_process *process)
{
    int signal_number = process->entry->signal;
    return note_of(process)->signal || signal_number == SIGKILL || sw_crash_is_signal(signal_number);
}

sw_bytes sw_process_report_crash(const sw_process *process, const sw_options *options)
{
    sw_bytes contents = {0};
    sw_bytes body = {0};
    sw_crash_note_begin(options, &contents);
    sw_crash_note *note = contents.data;
    if (!contents.failed) {
        uint32_t version = note->version;
        if (note_of(process)->signal) {
            memcpy(note, note_of(process), offsetof(sw_crash_note, identity));
        } else {
            note->time_unix_ns = sw_clock_read(CLOCK_REALTIME);
            note->signal = process->entry->signal;
        }
        note->version = version;
        note->id[0] = sw_random();
        note->id[1] = sw_random();
        note->process_id = process->id;
        if (sw_crash_note_is_valid(note, contents.size))
            sw_crash_note_encode(note, contents.size, &body);
    }
    sw_bytes_free(&contents);
    return body;
}

static void clear_slot(const sw_process *process)
{
    sw_slot *slot = process->slot;
    size_t used = slot->sampler.ends.head;
    if (used > KEPT_RING_WORDS || slot->has_marks || note_of(process)->time_unix_ns)
        sw_slot_release(slot);
    else if (process->entry->uses_slot)
        memset(slot, 0, offsetof(sw_slot, ring_words) + used * sizeof *slot->ring_words);
}

void sw_process_free(sw_process *process, bool has_ended)
{
    if (has_ended) {
        clear_slot(process);
        process->entry->state = SW_ENTRY_TAKEN;
        memset((char *)process->entry + sizeof process->entry->state, 0,
               sizeof(sw_entry) - sizeof process->entry->state);
        process->entry->state = SW_ENTRY_FREE;
    } else if (process->reading) {
        /* The next reader has none of its stacks and modules. */
        for (size_t at = 0; at < SW_RECENT_STACK_COUNT; at++)
            process->slot->sampler.written_hashes[at] = 0;
        process->slot->sampler.told_serial = 0;
    }
    if (process->reading) {
        sw_sampler_free(&process->reading->sampler);
        sw_sample_rows_free(&process->reading->rows);
        sw_code_map_free(&process->reading->code);
    }
    free(process->reading);
    *process = (sw_process){0};
}
