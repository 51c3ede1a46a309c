#include "attach/events.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/result.h"

/* Each sample takes this much of a ring, however little stack its thread has. */
#define STACK_BYTES (32 << 10)

/* A ring is to hold this long a run of samples, within these sizes. */
#define RING_TIME_NS (600 * SW_MILLISECOND)
#define RING_BYTES_MIN ((size_t)128 << 10)
#define RING_BYTES_MAX ((size_t)8 << 20)

/* Every record but a sample ends in the ids of its process and thread, the time, and the event's id. */
#define TRAILER_WORDS 3

typedef struct {
    int descriptor; /* of the event that it was mapped from */
    struct perf_event_mmap_page *page;
    uint64_t head;
    uint64_t tail;
} ring;

typedef struct {
    int descriptor;
    bool may_repeat;
} event;

size_t sw_events_ring_count(const sw_events *events)
{
    return events->rings.size / sizeof(ring);
}

static int open_event(const sw_events *events, int target, int processor, unsigned long flags)
{
    struct perf_event_attr wanted = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof wanted,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)events->period_ns,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = SW_USER_REGISTERS,
        .sample_stack_user = STACK_BYTES,
        .inherit = !(flags & PERF_FLAG_PID_CGROUP),
        .exclude_kernel = events->leaves_out_kernel,
        .exclude_callchain_kernel = events->leaves_out_kernel,
        .exclude_hv = true,
        .exclude_idle = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true, /* nobody waits to be woken */
        .wakeup_watermark = UINT32_MAX,
    };
    return (int)syscall(SYS_perf_event_open, &wanted, target, processor, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static bool map_ring(const sw_events *events, ring *own, int descriptor)
{
    size_t size = RING_BYTES_MIN;
    while (size < RING_BYTES_MAX && size < (size_t)(RING_TIME_NS / events->period_ns) * STACK_BYTES)
        size *= 2;
    /* Without privilege, all rings together must fit in the memory that the user may lock: one that is far smaller than
     * the others loses more than it need. */
    size_t budget = (size_t)(events->leaves_out_kernel ? 8 : 256) << 20;
    while (size > 4 * RING_BYTES_MIN && size * sw_events_ring_count(events) > budget)
        size /= 2;
    for (; size >= RING_BYTES_MIN; size /= 2) {
        void *start = mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (start != MAP_FAILED) {
            *own = (ring){.descriptor = descriptor, .page = start};
            return true;
        }
    }
    errno = errno == EPERM ? ENOMEM : errno;
    return false;
}

static int watch_on(sw_events *events, int target, int processor, unsigned long flags, bool may_repeat)
{
    int descriptor = open_event(events, target, processor, flags);
    if (descriptor < 0 && errno == EACCES && !events->events.size) {
        events->leaves_out_kernel = true;
        descriptor = open_event(events, target, processor, flags);
    }
    if (descriptor < 0)
        return errno == ENODEV ? 0 : errno; /* the processor is off line */
    if (!sw_bytes_append(&events->events, &(event){descriptor, may_repeat}, sizeof(event))) {
        close(descriptor);
        return ENOMEM;
    }
    ring *own = (ring *)events->rings.data + processor;
    bool has_ring = own->page ? ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, own->descriptor) == 0
                              : map_ring(events, own, descriptor);
    return has_ring ? 0 : errno;
}

static int watch(sw_events *events, int target, unsigned long flags, bool may_repeat)
{
    for (long left = events->rings.size ? 0 : sysconf(_SC_NPROCESSORS_CONF); left > 0; left--)
        sw_bytes_append(&events->rings, &(ring){0}, sizeof(ring));
    int error = events->rings.failed ? ENOMEM : 0;
    for (size_t processor = 0; !error && processor < sw_events_ring_count(events); processor++)
        error = watch_on(events, target, (int)processor, flags, may_repeat);
    return error;
}

int sw_events_watch_thread(sw_events *events, pid_t thread_id, bool may_repeat)
{
    return thread_id > 0 ? watch(events, thread_id, 0, may_repeat) : ESRCH;
}

int sw_events_watch_cgroup(sw_events *events, int directory)
{
    return watch(events, directory, PERF_FLAG_PID_CGROUP, false);
}

sw_result sw_events_explain(int error, const char *what)
{
    if (error == EMFILE || error == ENFILE)
        return SW_FAILURE(SW_RESULT_NO_RESOURCES,
                          "cannot sample %s: it takes a descriptor for each thread on each processor; raise the limit "
                          "on open files, or name its cgroup",
                          what);
    if (error == ENOMEM)
        return SW_FAILURE(SW_RESULT_NO_RESOURCES,
                          "cannot sample %s: there is no memory for the kernel's buffers; raise the limit on locked "
                          "memory, or grant CAP_IPC_LOCK",
                          what);
    if (error != EACCES && error != EPERM)
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "cannot sample %s with perf_event_open: %s", what, strerror(error));
    char level[16] = "unknown";
    FILE *setting = fopen("/proc/sys/kernel/perf_event_paranoid", "re");
    if (setting) {
        (void)!fscanf(setting, "%15s", level);
        fclose(setting);
    }
    return SW_FAILURE(SW_RESULT_UNSUPPORTED,
                      "no permission to sample %s: that takes root, or CAP_PERFMON and CAP_SYS_PTRACE. Your own "
                      "processes need neither if kernel.perf_event_paranoid is 2 or less (it is %s). In a container, "
                      "seccomp must also allow perf_event_open",
                      what, level);
}

int64_t sw_events_patience_ns(const sw_events *events)
{
    const ring *rings = events->rings.data;
    int64_t patience_ns = SW_SECOND;
    for (size_t at = 0; at < sw_events_ring_count(events); at++) {
        if (rings[at].page)
            patience_ns =
                sw_earlier(patience_ns, (int64_t)rings[at].page->data_size / STACK_BYTES * events->period_ns / 3);
    }
    return patience_ns;
}

/* Records are made of whole words. */
static const uint64_t *word_at(const ring *own, size_t number)
{
    const struct perf_event_mmap_page *page = own->page;
    return (const void *)((const char *)page + page->data_offset + ((own->tail + 8 * number) & (page->data_size - 1)));
}

static struct perf_event_header header_of(const ring *own)
{
    struct perf_event_header header;
    memcpy(&header, word_at(own, 0), sizeof header);
    return header;
}

static int64_t time_of(const ring *own)
{
    struct perf_event_header header = header_of(own);
    return (int64_t)*word_at(own, header.type == PERF_RECORD_SAMPLE ? 2 : header.size / 8 - TRAILER_WORDS + 1);
}

static void split_ids(uint64_t word, pid_t *first, pid_t *second)
{
    *first = (pid_t)(uint32_t)word;
    *second = (pid_t)(word >> 32);
}

/* ids, time, event | length, chain | ABI, registers | room, stack, its size */
static void read_sample(const uint64_t *words, sw_news *news)
{
    news->event_id = words[2];
    const uint64_t *at = words + 4;
    const uint64_t *chain_end = at + words[3];
    if (at < chain_end && *at == (uint64_t)PERF_CONTEXT_KERNEL) {
        news->kernel_addresses = ++at;
        for (; at < chain_end && *at < (uint64_t)PERF_CONTEXT_MAX; at++)
            news->kernel_depth++;
    }
    if (at < chain_end && *at == (uint64_t)PERF_CONTEXT_USER) {
        news->stack.chain = at + 1;
        news->stack.chain_length = (size_t)(chain_end - at - 1);
    }
    if (*chain_end != PERF_SAMPLE_REGS_ABI_64)
        return;
    news->stack.register_mask = SW_USER_REGISTERS;
    news->stack.registers = chain_end + 1;
    const uint64_t *room = chain_end + 1 + __builtin_popcountll(SW_USER_REGISTERS);
    news->stack.bytes = (const uint8_t *)(room + 1);
    news->stack.size = *room ? room[1 + *room / 8] : 0;
}

/* `words` follow the header. False for a record of no interest. */
static bool read_news(struct perf_event_header header, const uint64_t *words, sw_news *news)
{
    split_ids(words[0], &news->process_id, &news->thread_id);
    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        news->kind = SW_NEWS_SAMPLE;
        read_sample(words, news);
        return true;
    case PERF_RECORD_MMAP2:
        news->kind = SW_NEWS_MAPPING;
        news->mapping = (sw_mapping_facts){.start = words[1],
                                           .end = words[1] + words[2],
                                           .file_offset = words[3],
                                           .inode = words[5],
                                           .path = (const char *)(words + 8),
                                           .process_id = news->process_id};
        return true;
    case PERF_RECORD_COMM:
        news->kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? SW_NEWS_EXEC : SW_NEWS_NAME;
        news->name = (const char *)(words + 1);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        news->kind = header.type == PERF_RECORD_FORK ? SW_NEWS_FORK : SW_NEWS_EXIT;
        split_ids(words[0], &news->process_id, &news->parent_id);
        split_ids(words[1], &news->thread_id, &news->parent_thread_id);
        return true;
    case PERF_RECORD_LOST:
        news->kind = SW_NEWS_LOSS;
        news->lost_count = words[1];
        return true;
    default:
        return false;
    }
}

/* The first record of the ring, in one piece. */
static const uint64_t *record_of(sw_events *events, const ring *own, size_t size)
{
    size_t room = own->page->data_size - (own->tail & (own->page->data_size - 1));
    if (size <= room)
        return word_at(own, 0);
    memcpy(events->record, word_at(own, 0), room);
    memcpy((char *)events->record + room, word_at(own, room / 8), size - room);
    return events->record;
}

void sw_events_read(sw_events *events, void (*listener)(void *context, const sw_news *news), void *context)
{
    ring *rings = events->rings.data;
    size_t count = sw_events_ring_count(events);
    for (size_t at = 0; at < count; at++)
        rings[at].head = rings[at].page ? __atomic_load_n(&rings[at].page->data_head, __ATOMIC_ACQUIRE) : 0;
    for (;;) {
        sw_news news = {.time_ns = SW_NEVER};
        for (size_t at = 0; at < count; at++) {
            if (rings[at].tail < rings[at].head && time_of(&rings[at]) < news.time_ns) {
                news.time_ns = time_of(&rings[at]);
                news.ring = at;
            }
        }
        if (news.time_ns == SW_NEVER)
            return;
        ring *earliest = &rings[news.ring];
        struct perf_event_header header = header_of(earliest);
        if (read_news(header, record_of(events, earliest, header.size) + 1, &news))
            listener(context, &news);
        earliest->tail += header.size;
        __atomic_store_n(&earliest->page->data_tail, earliest->tail, __ATOMIC_RELEASE);
    }
}

int64_t sw_events_cpu_ns(const sw_events *events)
{
    const event *all = events->events.data;
    int64_t sum_ns = 0;
    for (size_t at = 0; at < events->events.size / sizeof *all; at++) {
        int64_t count_ns;
        if (!all[at].may_repeat && read(all[at].descriptor, &count_ns, sizeof count_ns) == sizeof count_ns)
            sum_ns += count_ns;
    }
    return sum_ns;
}

void sw_events_close(sw_events *events)
{
    const ring *rings = events->rings.data;
    for (size_t at = 0; at < sw_events_ring_count(events); at++) {
        if (rings[at].page)
            munmap(rings[at].page, rings[at].page->data_offset + rings[at].page->data_size);
    }
    for (size_t at = 0; at < events->events.size / sizeof(event); at++)
        close(((const event *)events->events.data)[at].descriptor);
    sw_bytes_free(&events->rings);
    sw_bytes_free(&events->events);
}
