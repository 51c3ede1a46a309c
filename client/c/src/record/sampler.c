#include "record/sampler.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/result.h"
#include "base/shared_signal.h"
#include "base/system.h"
#include "crash/signal_stacks.h"
#include "instrument/context.h"
#include "stack/walk.h"

#define RING_WORDS_MIN ((size_t)1 << 15)
#define RING_WORDS_MAX ((size_t)1 << 18)

/* All tickets begin alike, so that a late signal of an earlier sampler is not taken for one of the host's. */
#define TICKET_BRAND 0x53570000
#define TICKET_BRAND_MASK (~UINT16_MAX)

#define FACT_WORDS SW_WORDS_OF(sw_sample_facts)

/* The handler runs on a stack that may be nearly full. It holds this many addresses, and walks the rest again. */
#define HELD_DEPTH_MAX 48

/* Bounds the reader's copies. */
#define RECENT_DEPTH_MAX 128

/* How many of the library's own code frames may lie inside a hook's caller. */
#define OWN_DEPTH_MAX 8

static _Atomic(sw_sampler *) active;

/* A handler counts itself in before it loads a pointer. So whoever has replaced that pointer, and then sees 0 here,
 * knows that nobody holds the old one. */
static atomic_int handlers_running;

static void count_drop(sw_sampler *sampler, const sw_sample_facts *facts)
{
    if (facts->kind <= SW_SAMPLE_BLOCKED)
        sampler->shared->dropped_weight += facts->weight;
    else
        sw_dropped_other++;
}

/* The innermost addresses of a stack, and the way to the rest. */
typedef struct {
    uint64_t addresses[HELD_DEPTH_MAX];
    sw_walk rest; /* at the last of those */
} stack_top;

static void measure_stack(sw_sample_facts *facts, sw_walk *walk, uintptr_t leaf, stack_top *top)
{
    uint64_t hash = sw_stack_hash_add(leaf, 1);
    top->addresses[0] = leaf - 1;
    facts->depth = leaf != 0;
    do {
        hash = sw_stack_hash_add(hash, walk->address);
        if (facts->depth < HELD_DEPTH_MAX)
            top->addresses[facts->depth] = walk->address;
        if (++facts->depth == HELD_DEPTH_MAX)
            top->rest = *walk;
    } while (sw_walk_step(walk) && facts->depth < SW_SAMPLE_DEPTH_MAX);
    facts->cut = !walk->reached_root;
    facts->stack_hash = sw_stack_hash_add(hash, facts->cut);
}

static size_t words_of_text(const char *text)
{
    return strlen(text) / sizeof(uint64_t) + 1;
}

/* Returns the position after it. */
static size_t put_text(sw_ring *ring, size_t position, const char *text)
{
    size_t whole = words_of_text(text) - 1;
    uint64_t last = 0;
    memcpy(&last, text + whole * sizeof last, strlen(text) % sizeof last);
    sw_ring_put_words(ring, position, text, whole);
    sw_ring_put(ring, position + whole, last);
    return position + whole + 1;
}

static bool write_module(sw_ring *ring, const sw_module *module)
{
    const uint64_t numbers[SW_WORDS_OF(sw_module_record)] = {module->start, module->end, module->load_bias,
                                                             module->file_offset, module->is_program};
    size_t count = SW_WORDS_OF(sw_module_record) + words_of_text(module->build_id) + words_of_text(module->path);
    size_t position;
    if (!sw_ring_reserve(ring, FACT_WORDS + count, &position))
        return false;
    sw_ring_put_words(ring, position, &(sw_sample_facts){.kind = SW_SAMPLE_MODULE, .depth = (uint16_t)count},
                      FACT_WORDS);
    sw_ring_put_words(ring, position + FACT_WORDS, numbers, SW_WORDS_OF(sw_module_record));
    put_text(ring, put_text(ring, position + FACT_WORDS + SW_WORDS_OF(sw_module_record), module->build_id),
             module->path);
    sw_ring_commit(ring, position, FACT_WORDS + count);
    return true;
}

/* Put off until a stack needs them, since most short processes never have one. Two threads may tell the same. */
static void tell_modules(sw_sampler *sampler, const sw_module_map *map)
{
    uint64_t told_serial = sampler->shared->told_serial;
    if (told_serial >= map->highest_serial)
        return;
    const sw_module *module;
    for (size_t place = 0; (module = sw_module_map_at(map, place)); place++) {
        if (module->serial > told_serial && !write_module(&sampler->ring, module))
            return;
    }
    sampler->shared->told_serial = map->highest_serial;
}

/* `top` may be NULL if the depth is 0. */
static bool write_record(sw_sampler *sampler, sw_sample_facts *facts, stack_top *top)
{
    const sw_lane *lane = sw_thread.lane;
    sw_label_list labels = sw_thread_labels();
    facts->span_id = lane ? lane->span_id : 0;
    facts->thread_id = sw_thread_id();
    facts->label_words = (uint8_t)labels.count;

    /* The other kinds, which can come far faster, leave the last quarter to CPU samples. */
    sw_ring *ring = &sampler->ring;
    size_t count = FACT_WORDS + facts->depth + labels.count;
    size_t position;
    if ((facts->kind > SW_SAMPLE_BLOCKED && sw_ring_used(ring) > ring->capacity / 4 * 3) ||
        !sw_ring_reserve(ring, count, &position)) {
        count_drop(sampler, facts);
        return false;
    }
    sw_ring_put_words(ring, position, facts, FACT_WORDS);
    for (size_t at = 0; top && at < facts->depth; at++) {
        if (at >= HELD_DEPTH_MAX)
            sw_walk_step(&top->rest);
        sw_ring_put(ring, position + FACT_WORDS + at, at < HELD_DEPTH_MAX ? top->addresses[at] : top->rest.address);
    }
    sw_ring_put_words(ring, position + FACT_WORDS + facts->depth, labels.words, labels.count);
    sw_ring_commit(ring, position, count);
    return true;
}

static bool write_sample(sw_sampler *sampler, sw_sample_facts *facts, sw_walk walk, uintptr_t leaf)
{
    if (sampler->remote.bell) {
        tell_modules(sampler, walk.modules);
        if (sw_ring_used(&sampler->ring) > sampler->ring.capacity / 8)
            sw_bell_ring(sampler->remote.bell);
    }
    stack_top top;
    measure_stack(facts, &walk, leaf, &top);
    if (walk.met_unknown_code && atomic_exchange(&sampler->wants_unknown_code, false))
        sw_bell_ring(&sampler->bell);
    _Atomic uint64_t *written_hash = &sampler->shared->written_hashes[facts->stack_hash % SW_RECENT_STACK_COUNT];
    if (*written_hash == facts->stack_hash)
        facts->depth = 0;
    if (!write_record(sampler, facts, &top))
        return false;
    if (facts->depth && facts->depth <= RECENT_DEPTH_MAX)
        *written_hash = facts->stack_hash;
    return true;
}

/* A CPU timer's signal that was blocked arrives as the call that unblocks it returns: either rt_sigprocmask, known by
 * its arguments, or one that waits with a mask of its own, and which only a signal that was pending can interrupt. */
static bool was_held_back(const ucontext_t *context)
{
#if defined(__x86_64__)
    const greg_t *saved = context->uc_mcontext.gregs;
    bool follows_system_call = saved[REG_RCX] == saved[REG_RIP];
    bool set_mask = !saved[REG_RAX] && saved[REG_R10] == NSIG / 8 &&
                    (saved[REG_RDI] == SIG_UNBLOCK || saved[REG_RDI] == SIG_SETMASK);
    if (!follows_system_call || !set_mask)
        return follows_system_call && saved[REG_RAX] == -EINTR;
    uintptr_t old_mask = (uintptr_t)saved[REG_RDX];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): registers hold integers. */
    return !sw_walk_can_read(old_mask) || sigismember((const sigset_t *)old_mask, SIGPROF);
#elif defined(__aarch64__)
    const unsigned long long *saved = context->uc_mcontext.regs;
    const uint32_t system_call = 0xd4000001;
    uintptr_t previous = context->uc_mcontext.pc - sizeof system_call;
    bool set_mask = saved[8] == SYS_rt_sigprocmask && !saved[0] && saved[3] == NSIG / 8;
    /* NOLINTBEGIN(performance-no-int-to-ptr): registers hold integers. */
    if ((!set_mask && (long long)saved[0] != -EINTR) || !sw_walk_can_read(previous) ||
        *(const uint32_t *)previous != system_call)
        return false;
    return !set_mask || !sw_walk_can_read(saved[2]) || sigismember((const sigset_t *)saved[2], SIGPROF);
    /* NOLINTEND(performance-no-int-to-ptr) */
#else
    return !context;
#endif
}

static void record_tick(sw_sampler *sampler, sw_sample_kind kind, const siginfo_t *signal, const ucontext_t *context)
{
    /* CPU timers fire on the kernel's tick, which may find that several periods have passed. */
    sw_sample_facts facts = {.time_ns = sw_now(), .kind = kind, .weight = 1 + (uint32_t)signal->si_overrun};
    if (sampler->remote.prepare && !sampler->remote.prepare(&facts, signal))
        return;
    if (kind == SW_SAMPLE_CPU && was_held_back(context)) {
        facts.kind = SW_SAMPLE_BLOCKED;
        write_record(sampler, &facts, NULL);
    } else {
        write_sample(sampler, &facts, sw_walk_begin(sampler->modules, context), 0);
    }
    sampler->shared->handler_ns += sw_now() - facts.time_ns;
}

static void handle_signal(int number, siginfo_t *signal, void *context)
{
    (void)number;
    int host_errno = errno;
    sw_signal_stack_offer(context);
    int carried = signal->si_value.sival_int;
    bool is_ours = signal->si_code == SI_TIMER && (carried & TICKET_BRAND_MASK) == TICKET_BRAND;
    handlers_running++;
    sw_sampler *sampler = active;
    int ticket = is_ours && sampler && sw_is_recording() ? sampler->ticket : 0;
    if (ticket && (carried == ticket || carried == SW_WALL_TICKET(ticket)))
        record_tick(sampler, carried == ticket ? SW_SAMPLE_CPU : SW_SAMPLE_WALL, signal, context);
    handlers_running--;
    errno = host_errno;
    if (!is_ours)
        sw_shared_signal_forward(signal, context);
}

static sw_walk skip_to_caller(sw_walk start, uintptr_t caller)
{
    sw_walk walk = start;
    for (int depth = 0; depth < OWN_DEPTH_MAX && sw_walk_step(&walk); depth++) {
        if (walk.address == caller - 1)
            return walk;
    }
    return start;
}

static bool record_context(sw_sample_facts *facts, const ucontext_t *context, uintptr_t caller, uintptr_t leaf)
{
    int64_t start_ns = sw_now();
    handlers_running++;
    sw_sampler *sampler = active;
    bool kept = false;
    if (sampler && sampler->ticket && (!sampler->remote.prepare || sampler->remote.prepare(facts, NULL))) {
        kept = write_sample(sampler, facts, skip_to_caller(sw_walk_begin(sampler->modules, context), caller), leaf);
        sampler->shared->handler_ns += sw_now() - start_ns;
    }
    handlers_running--;
    return kept;
}

bool sw_sampler_record_caller(sw_sample_facts facts, uintptr_t caller, uintptr_t leaf)
{
    int host_errno = errno;
    ucontext_t context = {0};
    getcontext(&context);
    bool kept = record_context(&facts, &context, caller, leaf);
    errno = host_errno;
    return kept;
}

static bool wait_for_handlers(void)
{
    int64_t deadline = sw_now() + 200 * SW_MILLISECOND;
    while (handlers_running) {
        if (sw_now() > deadline)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return true;
}

bool sw_sampler_owns_signal(void)
{
    struct sigaction current;
    return sigaction(SIGPROF, NULL, &current) == 0 && current.sa_sigaction == handle_signal;
}

static sw_result install_handler(void)
{
    struct sigaction action;
    if (sigaction(SIGPROF, NULL, &action) == 0 && action.sa_sigaction != handle_signal &&
        action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
        return SW_FAILURE(SW_RESULT_SIGNAL_IN_USE, "the program, or another profiler, already handles SIGPROF");

    action = (struct sigaction){.sa_sigaction = handle_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    /* Nothing may jump out of the handler and leave a record half written. sigfillset would leave out the signal that
     * cancels threads. */
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    if (sigaction(SIGPROF, &action, NULL) != 0)
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "cannot handle SIGPROF: %s", strerror(errno));
    return SW_RESULT_OK;
}

/* Room for about a quarter of a second with every core busy, at 64 code frames a stack. */
static size_t ring_capacity(int64_t rate_hz)
{
    cpu_set_t cores;
    size_t core_count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : CPU_SETSIZE;
    size_t capacity = RING_WORDS_MIN;
    while (capacity < RING_WORDS_MAX && capacity < core_count * (size_t)rate_hz * 64 / 4)
        capacity *= 2;
    return capacity;
}

void sw_sampler_use_ring(sw_sampler *sampler, sw_sampler_shared *shared, _Atomic uint64_t *words, size_t capacity)
{
    sampler->shared = shared;
    sampler->ring = (sw_ring){words, capacity, &shared->ends};
}

static sw_result start(sw_sampler *sampler)
{
    if (!sw_walk_prepare())
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "stacks can be walked only on Linux for x86-64 and AArch64");
    sw_sampler *none = NULL;
    if (!atomic_compare_exchange_strong(&active, &none, sampler))
        return SW_FAILURE(SW_RESULT_RUNNING, "this process already has a profiler");
    sw_result result = install_handler();
    if (result != SW_RESULT_OK)
        return result;
    sampler->modules = sw_module_map_create(NULL);
    if (!sampler->modules || !sampler->ring.words)
        return SW_FAILURE_MEMORY();
    sampler->ticket = TICKET_BRAND | (int)(sw_random() & UINT16_MAX);
    return SW_RESULT_OK;
}

static sw_result start_or_undo(sw_sampler *sampler)
{
    sw_result result = start(sampler);
    if (result != SW_RESULT_OK) {
        sw_sampler_stop(sampler);
        sw_sampler_free(sampler);
    }
    return result;
}

sw_result sw_sampler_start(sw_sampler *sampler, int64_t rate_hz)
{
    size_t capacity = ring_capacity(rate_hz);
    sw_sampler_use_ring(sampler, &sampler->own_shared, calloc(capacity, sizeof *sampler->ring.words), capacity);
    return start_or_undo(sampler);
}

sw_result sw_sampler_start_remote(sw_sampler *sampler, sw_remote_reader remote)
{
    sampler->remote = remote;
    if (!sampler->modules)
        return start_or_undo(sampler);
    active = sampler;
    return SW_RESULT_OK;
}

sw_module_map *sw_sampler_refresh_modules(sw_sampler *sampler)
{
    sw_module_map *map = sw_module_map_create(sampler->modules);
    return map ? atomic_exchange(&sampler->modules, map) : NULL;
}

void sw_sampler_retire_modules(sw_module_map *replaced)
{
    if (replaced && wait_for_handlers())
        sw_module_map_destroy(replaced);
}

/* Keeps a whole stack for later repeats, or fills in a repeat. False if two writers raced for the slot, or memory ran
 * out, so that the stack is not there. */
static bool resolve_stack(sw_sampler *sampler, sw_stack *stack)
{
    size_t slot = stack->hash % SW_RECENT_STACK_COUNT;
    sw_bytes *copy = &sampler->recent[slot].addresses;
    if (stack->depth > RECENT_DEPTH_MAX)
        return true;
    if (stack->depth) {
        copy->size = 0;
        copy->failed = false;
        bool copied = sw_bytes_append(copy, stack->addresses, stack->depth * sizeof *stack->addresses);
        sampler->recent[slot].hash = copied ? stack->hash : 0;
        return true;
    }
    if (sampler->recent[slot].hash != stack->hash) {
        sampler->shared->written_hashes[slot] = 0;
        return false;
    }
    stack->addresses = copy->data;
    stack->depth = copy->size / sizeof *stack->addresses;
    return true;
}

bool sw_sampler_take(sw_sampler *sampler, sw_sample *sample)
{
    const sw_sample_facts *facts = &sample->facts;
    const uint64_t *addresses = sampler->taken + FACT_WORDS;
    /* A writer in another process could keep this going for ever. */
    for (size_t left = sampler->ring.capacity, count;
         left-- && (count = sw_ring_take(&sampler->ring, sampler->taken, SW_WORDS_OF(sampler->taken)));) {
        memcpy(&sample->facts, sampler->taken, sizeof *facts);
        if (facts->depth > SW_SAMPLE_DEPTH_MAX || count != FACT_WORDS + facts->depth + facts->label_words)
            continue;
        sample->stack = (sw_stack){addresses, facts->depth, facts->stack_hash, facts->cut};
        sample->labels = (sw_label_list){addresses + facts->depth, facts->label_words};
        if (facts->kind == SW_SAMPLE_MODULE || facts->kind == SW_SAMPLE_BLOCKED ||
            resolve_stack(sampler, &sample->stack))
            return true;
        count_drop(sampler, facts);
    }
    return false;
}

bool sw_sampler_stop(sw_sampler *sampler)
{
    atomic_compare_exchange_strong(&active, &sampler, NULL);
    return wait_for_handlers();
}

void sw_sampler_free(sw_sampler *sampler)
{
    if (sampler->shared == &sampler->own_shared)
        free((void *)sampler->ring.words);
    sampler->ring.words = NULL;
    for (size_t slot = 0; slot < SW_RECENT_STACK_COUNT; slot++)
        sw_bytes_free(&sampler->recent[slot].addresses);
    sw_module_map_destroy(sampler->modules);
    sampler->modules = NULL;
}

void sw_sampler_forget(void)
{
    active = NULL;
    handlers_running = 0;
}
