#include "supervise/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A process that is killed, and that no parent speaks for, loses the CPU that no sample saw since the last look. */
#define COLLECT_PAUSE_NS (250 * SW_MILLISECOND)

/* Most of what it costs to read a few records is in bringing the tables back into the processor's caches. */
#define LOOK_PAUSE_NS (10 * SW_SECOND)

/* However short the upload interval is. Reading /proc for every descendant is dear. */
#define RECONCILE_PAUSE_LEAST_NS SW_SECOND

/* NULL if memory runs out. */
static char *instance_of(const sw_reader *reader, pid_t process_id)
{
    const sw_area *area = reader->area;
    char text[SW_INSTANCE_PREFIX_SIZE + 16];
    int size = snprintf(text, sizeof text, "%.*s", SW_INSTANCE_PREFIX_SIZE - 1, area->instances.prefix);
    if (!size || !area->instances.names_first_process || process_id != area->first_process)
        snprintf(text + size, sizeof text - (size_t)size, ":%d", (int)process_id);
    return strdup(text);
}

sw_stream *sw_reader_shared_stream(sw_reader *reader, sw_role role, int64_t start_ns)
{
    for (size_t at = 0; at < reader->shared_count; at++) {
        if (strcmp(reader->shared_streams[at].batch.role.text, role.text) == 0)
            return &reader->shared_streams[at];
    }
    if (reader->shared_count == SW_SHARED_STREAMS_MAX)
        return &reader->shared_streams[SW_SHARED_STREAMS_MAX - 1];
    char *instance = instance_of(reader, reader->area->first_process);
    if (!instance)
        return NULL;
    sw_stream *stream = &reader->shared_streams[reader->shared_count++];
    sw_stream_begin(stream, &reader->outlet, SW_OWN_SENDER, instance, start_ns);
    stream->batch.role = role;
    return stream;
}

static bool is_first(const sw_reader *reader, const sw_process *process)
{
    return process->is_visible && process->id == reader->area->first_process;
}

static bool fills_fast(const sw_process *process)
{
    const sw_ring_ends *ends = &process->slot->sampler.ends;
    return process->entry->uses_slot && ends->head - ends->tail > SW_SLOT_RING_WORDS / 16;
}

static bool deserves_batches(const sw_reader *reader, const sw_process *process, bool is_alive)
{
    if (is_first(reader, process) || process->cpu_ns >= SW_OWN_BATCHES_CPU_NS || fills_fast(process))
        return true;
    /* The ids of waits are a process's own. */
    if (reader->outlet.options->numbers[SW_OPTION_CONTENTION] && process->entry->uses_slot)
        return true;
    if (!is_alive)
        return sw_process_has_crashed(process);
    return process->entry->state == SW_ENTRY_RUNNING && sw_now() >= process->start_ns + SW_OWN_BATCHES_AGE_NS;
}

sw_stream *sw_reader_create_stream(sw_reader *reader, pid_t process_id, uint32_t sender, int64_t start_ns)
{
    char *instance = instance_of(reader, process_id);
    sw_stream *stream = instance ? malloc(sizeof *stream) : NULL;
    if (!stream) {
        free(instance);
        return NULL;
    }
    sw_uploader_renew_sender(reader->outlet.uploader, sender);
    sw_stream_begin(stream, &reader->outlet, sender, instance, start_ns);
    return stream;
}

static void give_batches(sw_reader *reader, sw_process *process)
{
    uint32_t sender = is_first(reader, process) ? SW_OWN_SENDER : 1 + (uint32_t)(process - reader->processes);
    /* An earlier reader has sent what came before now. */
    int64_t start_ns = process->entry->counted_cpu_ns ? sw_now() : process->start_ns;
    process->stream = sw_reader_create_stream(reader, process->id, sender, start_ns);
}

static void send_own(sw_process *process, sw_send_reason reason)
{
    sw_stream *stream = process->stream;
    if (process->reading && stream->orders.enabled && stream->outlet->options->numbers[SW_OPTION_HEAP])
        sw_live_heap_snapshot(&process->reading->rows.live_heap, &stream->batch);
    /* One that has been replaced by another program says nothing more. */
    sw_stream_send(stream,
                   reason == SW_SEND_DUE && process->entry->state != SW_ENTRY_RUNNING ? SW_SEND_SETTLED : reason);
}

/* Returns when its batch is due. */
static int64_t follow_own(sw_process *process, bool flush)
{
    sw_stream *stream = process->stream;
    int64_t now_ns = sw_now();
    bool is_due = flush || now_ns >= sw_stream_due_ns(stream);
    /* Sooner at first, so that a process that ends before its first upload has had its memory read, and its names. */
    if (is_due || now_ns >= process->next_look_ns || fills_fast(process))
        sw_process_read(process, stream);
    if (is_due || now_ns >= process->next_look_ns) {
        sw_process_add_gauges(process, stream);
        process->next_look_ns = now_ns + sw_earlier(now_ns - process->start_ns, LOOK_PAUSE_NS);
    }
    if (is_due)
        send_own(process, flush ? SW_SEND_LAST : SW_SEND_DUE);
    process->entry->period_ns = (uint32_t)sw_stream_period_ns(stream);
    return sw_stream_due_ns(stream);
}

static void report_crash(sw_reader *reader, const sw_process *process)
{
    sw_options options = sw_stream_options(process->stream);
    if (!options.numbers[SW_OPTION_CRASHES] || !sw_process_has_crashed(process))
        return;
    sw_bytes body = sw_process_report_crash(process, &options);
    sw_uploader_add(reader->outlet.uploader, &body, (sw_batch_tally){.besides.other = 1},
                    (sw_batch_origin){process->stream->sender, true});
}

static void let_go(sw_reader *reader, sw_process *process, bool has_ended)
{
    if (process->stream) {
        if (has_ended)
            report_crash(reader, process);
        sw_process_read(process, process->stream);
        send_own(process, SW_SEND_LAST);
        sw_stream_free(process->stream);
        free(process->stream);
    } else {
        sw_stream *stream = sw_reader_shared_stream(reader, sw_process_role(process), process->start_ns);
        if (stream)
            sw_process_read(process, stream);
    }
    reader->settled_cpu_ns = sw_earlier(reader->settled_cpu_ns + process->cpu_ns, SW_CPU_MAX_NS);
    sw_process_free(process, has_ended);
}

/* Returns when it next has a batch due. */
static int64_t visit(sw_reader *reader, uint32_t number, bool flush)
{
    sw_process *process = &reader->processes[number];
    if (!process->entry && reader->area->entries[number].state < SW_ENTRY_RUNNING)
        return SW_NEVER;
    if (!process->entry)
        *process = sw_process_begin(reader->area, number, &reader->names);
    bool is_alive = sw_process_observe(process);
    if (!process->stream && deserves_batches(reader, process, is_alive))
        give_batches(reader, process);
    if (is_alive)
        return process->stream ? follow_own(process, flush) : SW_NEVER;
    let_go(reader, process, true);
    return SW_NEVER;
}

/* Returns when the next is due. */
static int64_t send_shared(sw_reader *reader, bool flush)
{
    sw_area *area = reader->area;
    /* How much they used is not known, but each counts as at least one sample that was lost. */
    uint32_t missed = atomic_exchange(&area->missed_processes, 0);
    sw_orders orders = sw_uploader_orders(reader->outlet.uploader, SW_OWN_SENDER, false);
    area->period_ns = orders.enabled ? (uint32_t)(SW_SECOND / orders.rate_hz) : 0;
    sw_stream *plain = missed || !orders.enabled ? sw_reader_shared_stream(reader, (sw_role){0}, sw_now()) : NULL;
    if (plain)
        plain->drops.samples += missed;
    int64_t due_ns = SW_NEVER;
    for (sw_stream *stream = reader->shared_streams; stream < reader->shared_streams + reader->shared_count; stream++) {
        /* While all is disabled, one of them must go on asking for orders, since the first process may be gone. */
        if (flush || sw_now() >= sw_stream_due_ns(stream))
            sw_stream_send(stream, flush ? SW_SEND_LAST : stream == plain ? SW_SEND_DUE : SW_SEND_SETTLED);
        due_ns = sw_earlier(due_ns, sw_stream_due_ns(stream));
    }
    return due_ns;
}

static int64_t visit_all(sw_reader *reader, bool flush)
{
    reader->process_limit =
        (uint32_t)sw_later(reader->process_limit, sw_earlier(reader->area->entry_limit, SW_SLOT_COUNT));
    int64_t due_ns = sw_now() + COLLECT_PAUSE_NS;
    for (uint32_t number = 0; number < reader->process_limit; number++)
        due_ns = sw_earlier(due_ns, visit(reader, number, flush));
    return due_ns;
}

void sw_reader_note_total(sw_reader *reader, bool is_last)
{
    const sw_descendants *descendants = reader->descendants;
    int64_t interval_ns = sw_uploader_orders(reader->outlet.uploader, SW_OWN_SENDER, false).upload_interval_ns;
    reader->has_total = is_last || sw_now() >= reader->reconciled_ns + sw_later(interval_ns, RECONCILE_PAUSE_LEAST_NS);
    reader->total_cpu_ns = reader->has_total && descendants ? sw_descendants_cpu_ns(descendants) : 0;
}

/* Visits all, and adds the CPU of descendants that no entry explains. */
static int64_t reconcile(sw_reader *reader, bool flush)
{
    int64_t due_ns = visit_all(reader, flush);
    int64_t rest_ns = reader->total_cpu_ns - reader->settled_cpu_ns;
    for (uint32_t number = 0; rest_ns > 0 && number < reader->process_limit; number++)
        rest_ns -= reader->processes[number].cpu_ns;
    sw_stream *stream = rest_ns >= SW_SECOND / reader->outlet.options->numbers[SW_OPTION_RATE]
                            ? sw_reader_shared_stream(reader, (sw_role){0}, reader->reconciled_ns)
                            : NULL;
    if (stream) {
        reader->settled_cpu_ns += rest_ns;
        stream->balance.unexplained_ns += stream->orders.enabled ? rest_ns : 0;
    }
    reader->reconciled_ns = sw_now();
    return due_ns;
}

int64_t sw_reader_collect(sw_reader *reader, bool flush)
{
    int64_t due_ns = reader->has_total ? reconcile(reader, flush) : visit_all(reader, flush);
    return sw_earlier(due_ns, send_shared(reader, flush));
}

void sw_reader_finish(sw_reader *reader)
{
    reconcile(reader, false);
    for (uint32_t number = 0; number < reader->process_limit; number++) {
        if (reader->processes[number].entry)
            let_go(reader, &reader->processes[number], false);
    }
    send_shared(reader, true);
    while (reader->shared_count)
        sw_stream_free(&reader->shared_streams[--reader->shared_count]);
    sw_name_cache_free(&reader->names);
}
