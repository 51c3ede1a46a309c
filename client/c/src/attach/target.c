#include "attach/target.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "record/process_status.h"
#include "record/sample_rows.h"

#define KERNEL_MODULE "[kernel.kallsyms]"
#define KERNEL_START (UINT64_C(1) << 63)

typedef struct {
    pid_t id;
    char name[SW_THREAD_NAME_SIZE];
    uint64_t *event_ids; /* for each ring, the event whose samples count; or NULL */
} thread;

/* The context of a batch's source. */
typedef struct {
    sw_target *target;
    const sw_sample_facts *adding;
} unloading;

sw_target *sw_target_create(pid_t id, int64_t start_ns, sw_kernel_names *kernel)
{
    sw_target *target = malloc(sizeof *target);
    if (target)
        *target = (sw_target){.id = id, .start_ns = start_ns, .space.process_id = id, .kernel = kernel};
    return target;
}

void sw_target_destroy(sw_target *target)
{
    sw_target_forget_threads(target);
    if (target->stream)
        sw_stream_free(target->stream);
    free(target->stream);
    sw_address_space_clear(&target->space);
    sw_bytes_free(&target->waiting);
    free(target);
}

static thread *find_thread(const sw_target *target, pid_t id)
{
    thread *threads = target->threads.data;
    for (size_t at = target->threads.size / sizeof *threads; at--;) {
        if (threads[at].id == id)
            return &threads[at];
    }
    return NULL;
}

static thread *find_or_add_thread(sw_target *target, pid_t id)
{
    thread *found = find_thread(target, id);
    if (!found && (found = sw_bytes_extend(&target->threads, sizeof *found)))
        *found = (thread){.id = id};
    return found;
}

void sw_target_name_thread(sw_target *target, pid_t thread_id, const char *name)
{
    char copy[SW_THREAD_NAME_SIZE] = "";
    strncpy(copy, name ? name : "", sizeof copy - 1);
    thread *named = find_or_add_thread(target, thread_id);
    if (named)
        memcpy(named->name, copy, sizeof copy);
}

const char *sw_target_thread_name(const sw_target *target, pid_t thread_id)
{
    const thread *found = find_thread(target, thread_id);
    return found ? found->name : NULL;
}

void sw_target_end_thread(sw_target *target, pid_t thread_id)
{
    thread *ended = find_thread(target, thread_id);
    if (!ended)
        return;
    free(ended->event_ids);
    target->threads.size -= sizeof *ended;
    *ended = ((thread *)target->threads.data)[target->threads.size / sizeof *ended];
}

void sw_target_forget_threads(sw_target *target)
{
    for (size_t at = 0; at < target->threads.size / sizeof(thread); at++)
        free(((thread *)target->threads.data)[at].event_ids);
    sw_bytes_free(&target->threads);
}

static bool is_from_its_first_event(thread *sampled, const sw_news *news, const sw_events *events)
{
    if (!sampled->event_ids && !(sampled->event_ids = calloc(sw_events_ring_count(events), sizeof(uint64_t))))
        return false;
    uint64_t *first = &sampled->event_ids[news->ring];
    *first = *first ? *first : news->event_id;
    return *first == news->event_id;
}

static size_t list_addresses(sw_target *target, const sw_news *news, uint64_t *addresses, bool *is_whole)
{
    size_t depth = 0;
    for (; depth < news->kernel_depth && depth < SW_SAMPLE_DEPTH_MAX / 2; depth++)
        addresses[depth] = news->kernel_addresses[depth] - (depth > 0);
    if (news->stack.registers)
        return depth + sw_copied_stack_unwind(&news->stack, &target->space, addresses + depth,
                                              SW_SAMPLE_DEPTH_MAX - depth, is_whole);
    /* A 32-bit program, or a thread that runs only in the kernel. */
    *is_whole = !news->stack.chain_length;
    for (size_t at = 0; at < news->stack.chain_length && depth < SW_SAMPLE_DEPTH_MAX; at++)
        addresses[depth++] = news->stack.chain[at] - (at > 0);
    return depth;
}

void sw_target_add_sample(sw_target *target, const sw_news *news, const sw_events *events)
{
    thread *sampled = find_or_add_thread(target, news->thread_id);
    if (!sampled || !is_from_its_first_event(sampled, news, events))
        return;
    if (!*sampled->name)
        sw_threads_read_name(sampled->id, sampled->name);
    struct {
        sw_sample_facts facts;
        uint64_t addresses[SW_SAMPLE_DEPTH_MAX];
    } record;
    bool is_whole;
    size_t depth = list_addresses(target, news, record.addresses, &is_whole);
    record.facts = (sw_sample_facts){.time_ns = sw_later(target->start_ns, sw_earlier(news->time_ns, sw_now())),
                                     .stack_hash = 1 + is_whole,
                                     .thread_id = sampled->id,
                                     .depth = (uint16_t)depth,
                                     .cut = !is_whole,
                                     .period_ns = (uint32_t)events->period_ns};
    memcpy(record.facts.thread_name, sampled->name, sizeof record.facts.thread_name);
    for (size_t at = 0; at < depth; at++)
        record.facts.stack_hash = sw_stack_hash_add(record.facts.stack_hash, record.addresses[at]);
    if (depth && sw_bytes_append(&target->waiting, &record, sizeof record.facts + depth * sizeof(uint64_t)))
        target->sampled_ns += events->period_ns;
}

static void count_cpu(sw_target *target, int64_t used_ns)
{
    target->clock_ns += used_ns;
    target->unsent_ns += used_ns;
    target->counted_ns += used_ns;
    target->sampled_ns = 0;
}

void sw_target_count_samples(sw_target *target)
{
    count_cpu(target, target->sampled_ns);
}

bool sw_target_observe(sw_target *target)
{
    int64_t clock_ns = sw_clock_read(sw_process_clock(target->id));
    if (target->was_found_late)
        target->clock_ns = clock_ns - target->sampled_ns;
    target->was_found_late = false;
    count_cpu(target, clock_ns ? sw_later(0, clock_ns - target->clock_ns) : target->sampled_ns);
    if (target->threads.size && clock_ns)
        return true;
    sw_process_status status = sw_process_status_read(target->id);
    return status.process_id == target->id && !status.has_ended;
}

bool sw_target_has_moved(sw_target *target)
{
    char text[4096] = "";
    sw_threads_read_file(target->id, "cgroup", text, sizeof text);
    uint64_t earlier = target->cgroups_hash;
    target->cgroups_hash = 1;
    for (const char *at = text; *at; at++)
        target->cgroups_hash = sw_stack_hash_add(target->cgroups_hash, (uint8_t)*at);
    return earlier && earlier != target->cgroups_hash;
}

/* No address of the kernel leaves this process, since they are a secret of the machine's. */
static void locate_in_kernel(sw_kernel_names *kernel, uint64_t address, sw_code_place *place)
{
    int file = kernel->is_loaded ? -1 : open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    kernel->is_loaded = true;
    if (file >= 0) {
        sw_symbol_list_read(&kernel->symbols, file, SW_KALLSYMS);
        close(file);
    }
    const sw_symbol *symbol = sw_symbol_list_find(&kernel->symbols, address);
    *place = (sw_code_place){.path = KERNEL_MODULE,
                             .function = symbol ? sw_symbol_list_name(&kernel->symbols, symbol) : NULL};
}

static bool locate(void *context, uint64_t address, sw_code_place *place)
{
    sw_target *target = ((const unloading *)context)->target;
    if (address < KERNEL_START)
        return sw_address_space_locate(&target->space, address, place);
    if (place)
        locate_in_kernel(target->kernel, address, place);
    return true;
}

static void name_thread(void *context, pid_t thread_id, char name[SW_THREAD_NAME_SIZE])
{
    (void)thread_id;
    memcpy(name, ((const unloading *)context)->adding->thread_name, SW_THREAD_NAME_SIZE);
}

static void add_to_stream(sw_target *target, sw_stream *stream)
{
    sw_sample sample = {0};
    unloading context = {target, &sample.facts};
    int64_t period_ns = sw_stream_period_ns(stream);
    stream->batch.role = target->role;
    stream->balance.unexplained_ns += target->unsent_ns;
    sw_batch_set_source(&stream->batch, (sw_batch_source){target->id, locate, name_thread, &context});
    for (size_t at = 0; at < target->waiting.size; at += sizeof sample.facts + sample.facts.depth * sizeof(uint64_t)) {
        const sw_sample_facts *facts = (const void *)((const char *)target->waiting.data + at);
        sample.facts = *facts;
        sample.facts.weight = facts->period_ns == period_ns ? 1 : (uint32_t)sw_periods_in(facts->period_ns, period_ns);
        sample.stack = (sw_stack){(const void *)(facts + 1), facts->depth, facts->stack_hash, facts->cut};
        if (sample.facts.weight)
            stream->balance.unexplained_ns -=
                period_ns * sw_sample_rows_add(NULL, &sample, stream->outlet->options, &stream->batch);
        if (sw_batch_is_full(&stream->batch))
            sw_stream_send(stream, SW_SEND_FULL);
    }
    sw_batch_set_source(&stream->batch, (sw_batch_source){0});
}

void sw_target_unload(sw_target *target, sw_stream *stream)
{
    if (stream && stream->orders.enabled)
        add_to_stream(target, stream);
    target->unsent_ns = 0;
    sw_bytes_free(&target->waiting);
}
