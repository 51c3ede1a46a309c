#include "record/sampler.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/result.h"
#include "base/system.h"
#include "stack/walk.h"

/* A record is these words, then the addresses. */
enum {
    WORD_TIME,
    WORD_THREAD_AND_WEIGHT,
    WORD_DEPTH_AND_CUT
};

#define RING_WORDS_MIN ((size_t)1 << 15)
#define RING_WORDS_MAX ((size_t)1 << 19)

static _Atomic(sw_sampler *) active;

/* A handler counts itself in before it loads a pointer. So whoever has replaced that pointer, and then sees 0 here,
 * knows that nobody holds the old one. */
static atomic_int handlers_running;

static void record_sample(sw_sampler *sampler, const ucontext_t *context, uint32_t weight)
{
    int64_t now = sw_now();

    /* Walking twice, first to count, needs no buffer on a stack that may be nearly full. */
    sw_walk walk = sw_walk_begin(sampler->modules, context);
    sw_walk counting = walk;
    size_t room = 1;
    while (room < SW_SAMPLE_DEPTH_MAX && sw_walk_step(&counting))
        room++;

    sw_ring *ring = &sampler->ring;
    size_t position;
    if (sw_ring_reserve(ring, SW_SAMPLE_HEADER_WORDS + room, &position)) {
        uint64_t depth = 0;
        do
            sw_ring_put(ring, position + SW_SAMPLE_HEADER_WORDS + depth++, walk.address);
        while (sw_walk_step(&walk) && depth < room);
        sw_ring_put(ring, position + WORD_TIME, (uint64_t)now);
        sw_ring_put(ring, position + WORD_THREAD_AND_WEIGHT, (uint64_t)gettid() << 32 | weight);
        sw_ring_put(ring, position + WORD_DEPTH_AND_CUT, depth << 1 | !walk.reached_root);
        sw_ring_commit(ring, position, SW_SAMPLE_HEADER_WORDS + room);
    } else {
        sampler->dropped_weight += weight;
    }
    sampler->handler_ns += sw_now() - now;
}

static void handle_signal(int number, siginfo_t *signal, void *context)
{
    (void)number;
    int host_errno = errno;
    handlers_running++;
    sw_sampler *sampler = active;
    int ticket = sampler ? sampler->ticket : 0;
    /* CPU timers fire on the kernel's tick, which may find that several periods have passed. */
    if (ticket && signal->si_code == SI_TIMER && signal->si_value.sival_int == ticket)
        record_sample(sampler, context, 1 + (uint32_t)signal->si_overrun);
    handlers_running--;
    errno = host_errno;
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

sw_result sw_sampler_start(sw_sampler *sampler, int64_t rate_hz)
{
    if (!sw_walk_prepare())
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "stacks can be walked only on Linux for x86-64 and AArch64");
    sw_sampler *none = NULL;
    if (!atomic_compare_exchange_strong(&active, &none, sampler))
        return SW_FAILURE(SW_RESULT_RUNNING, "this process already has a profiler");

    sw_result result = install_handler();
    if (result == SW_RESULT_OK) {
        sampler->modules = sw_module_map_create(NULL);
        if (!sampler->modules || !sw_ring_init(&sampler->ring, ring_capacity(rate_hz)))
            result = SW_FAILURE_MEMORY();
    }
    if (result == SW_RESULT_OK) {
        sampler->ticket = (int)(sw_random() & INT32_MAX) | 1;
    } else {
        sw_sampler_stop(sampler);
        sw_sampler_free(sampler);
    }
    return result;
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

bool sw_sampler_take(sw_sampler *sampler, sw_sample *sample)
{
    const uint64_t *words = sampler->taken;
    if (!sw_ring_take(&sampler->ring, sampler->taken))
        return false;
    *sample = (sw_sample){.time_ns = (int64_t)words[WORD_TIME],
                          .thread_id = (pid_t)(words[WORD_THREAD_AND_WEIGHT] >> 32),
                          .weight = (uint32_t)words[WORD_THREAD_AND_WEIGHT],
                          .cut = words[WORD_DEPTH_AND_CUT] & 1,
                          .depth = words[WORD_DEPTH_AND_CUT] >> 1,
                          .addresses = words + SW_SAMPLE_HEADER_WORDS};
    return true;
}

bool sw_sampler_stop(sw_sampler *sampler)
{
    atomic_compare_exchange_strong(&active, &sampler, NULL);
    return wait_for_handlers();
}

void sw_sampler_free(sw_sampler *sampler)
{
    sw_ring_free(&sampler->ring);
    sw_module_map_destroy(sampler->modules);
    sampler->modules = NULL;
}

void sw_sampler_forget(void)
{
    active = NULL;
    handlers_running = 0;
}
