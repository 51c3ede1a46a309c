#include "record/lock_hooks.h"

#include <errno.h>

#include "base/imports.h"
#include "instrument/context.h"
#include "record/sampler.h"

#define QUEUE_BITS 10
#define HELD_BITS 3
#define NAMED_MAX 256

/* Two mutexes that share a queue and are waited for at once lose some of their holders, and no waits. */
typedef struct {
    atomic_uint waiters;
    _Atomic pid_t holder_id; /* this and the site are of the latest to unlock while somebody waited */
    _Atomic uintptr_t holder_site;
    _Atomic uintptr_t mutex;
    _Atomic int64_t since_ns; /* when the first waiter came, or a holder last recorded its stack */
} queue;

typedef struct {
    uintptr_t site;        /* a return address */
    uintptr_t stack_place; /* the stack pointer at the call */
} call;

#define THIS_CALL ((call){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa()})

static _Atomic int64_t shortest_wait_ns; /* 0 while stopped */
static queue queues[1 << QUEUE_BITS];

/* Where this thread last locked each of a few mutexes. */
static _Thread_local struct {
    uintptr_t mutex;
    call locked;
} held[1 << HELD_BITS] __attribute__((tls_model("initial-exec")));

static struct {
    _Atomic uintptr_t mutex;
    _Atomic sw_name name;
} named[NAMED_MAX];

static __typeof__(pthread_mutex_lock) *original_pthread_mutex_lock;
static __typeof__(pthread_mutex_trylock) *original_pthread_mutex_trylock;
static __typeof__(pthread_mutex_unlock) *original_pthread_mutex_unlock;

static size_t hash_of(const pthread_mutex_t *mutex, int bits)
{
    return (uintptr_t)mutex * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static bool is_watching(void)
{
    return atomic_load_explicit(&shortest_wait_ns, memory_order_relaxed) && sw_is_recording() && !sw_inside_library;
}

static int note_result(const pthread_mutex_t *mutex, call locked, int error_number)
{
    if (!error_number) {
        held[hash_of(mutex, HELD_BITS)].mutex = (uintptr_t)mutex;
        held[hash_of(mutex, HELD_BITS)].locked = locked;
    }
    return error_number;
}

/* The C library keeps the holder's id in the mutex. */
__attribute__((no_sanitize("thread"))) static pid_t peek_at_holder(const pthread_mutex_t *mutex)
{
    return *(const volatile int *)&mutex->__data.__owner;
}

__attribute__((noinline)) static int wait_for(pthread_mutex_t *mutex, uintptr_t site)
{
    queue *waiting = &queues[hash_of(mutex, QUEUE_BITS)];
    sw_sample_facts facts = {.time_ns = sw_now(),
                             .kind = SW_SAMPLE_WAIT,
                             .contention = {.mutex = (uintptr_t)mutex, .holder_id = peek_at_holder(mutex)}};
    sw_contention *wait = &facts.contention;
    if (!waiting->waiters || waiting->mutex != wait->mutex) {
        waiting->since_ns = facts.time_ns;
        waiting->holder_site = 0;
        waiting->mutex = wait->mutex;
    }
    wait->earlier_waiters = waiting->waiters++;
    int error_number = original_pthread_mutex_lock(mutex);
    waiting->waiters--;

    wait->duration_ns = sw_now() - facts.time_ns;
    if (wait->duration_ns >= shortest_wait_ns && is_watching()) {
        wait->holder_site = waiting->mutex == wait->mutex ? waiting->holder_site : 0;
        wait->holder_id = wait->holder_site ? waiting->holder_id : wait->holder_id;
        sw_sampler_record_caller(facts, site, 0);
    }
    return error_number;
}

static int hooked_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (!is_watching())
        return original_pthread_mutex_lock(mutex);
    call locked = THIS_CALL;
    int error_number = original_pthread_mutex_trylock(mutex);
    return note_result(mutex, locked, error_number == EBUSY ? wait_for(mutex, locked.site) : error_number);
}

static int hooked_pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return note_result(mutex, THIS_CALL, original_pthread_mutex_trylock(mutex));
}

/* Short holds are sampled in proportion to their time: the one that passes the threshold is recorded. */
__attribute__((noinline)) static void note_release(queue *waiting, const pthread_mutex_t *mutex, call unlocked)
{
    size_t place = hash_of(mutex, HELD_BITS);
    call locked = held[place].mutex == (uintptr_t)mutex ? held[place].locked : unlocked;
    waiting->holder_id = sw_thread_id();
    waiting->holder_site = locked.site;
    int64_t now_ns = sw_now();
    int64_t since_ns = waiting->since_ns;
    if (now_ns - since_ns < shortest_wait_ns)
        return;
    waiting->since_ns = now_ns;
    sw_sample_facts facts = {.time_ns = since_ns,
                             .kind = SW_SAMPLE_RELEASE,
                             .contention = {.mutex = (uintptr_t)mutex, .duration_ns = now_ns - since_ns}};
    /* A function that ends by unlocking jumps here and has left the stack, so its place is filled in. */
    sw_sampler_record_caller(facts, unlocked.site, locked.stack_place < unlocked.stack_place ? locked.site : 0);
}

static int hooked_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    queue *waiting = &queues[hash_of(mutex, QUEUE_BITS)];
    if (waiting->waiters && waiting->mutex == (uintptr_t)mutex && is_watching())
        note_release(waiting, mutex, THIS_CALL);
    return original_pthread_mutex_unlock(mutex);
}

bool sw_lock_hooks_start(int64_t wait_min_ns)
{
    static const sw_import_hook hooks[] = {SW_IMPORT_HOOK(pthread_mutex_lock), SW_IMPORT_HOOK(pthread_mutex_trylock),
                                           SW_IMPORT_HOOK(pthread_mutex_unlock)};
    if (!sw_imports_hook(hooks, sizeof hooks / sizeof *hooks) || !original_pthread_mutex_trylock)
        return false;
    shortest_wait_ns = wait_min_ns;
    return true;
}

void sw_lock_hooks_stop(void)
{
    shortest_wait_ns = 0;
}

void sw_lock_hooks_forget(void)
{
    sw_lock_hooks_stop();
    for (size_t at = 0; original_pthread_mutex_lock && at < sizeof queues / sizeof *queues; at++) {
        if (queues[at].waiters)
            queues[at].waiters = 0;
    }
}

static size_t find_named(uintptr_t mutex)
{
    size_t at = 0;
    while (at < NAMED_MAX && named[at].mutex != mutex)
        at++;
    return at;
}

void sw_mutex_set_name(const void *mutex, const char *name)
{
    size_t at = find_named((uintptr_t)mutex);
    for (size_t place = 0; name && at == NAMED_MAX && place < NAMED_MAX; place++) {
        uintptr_t empty = 0;
        if (atomic_compare_exchange_strong(&named[place].mutex, &empty, (uintptr_t)mutex))
            at = place;
    }
    if (!mutex || at == NAMED_MAX)
        return;
    named[at].name = sw_name_of(name);
    if (!name)
        named[at].mutex = 0;
}

const char *sw_mutex_name(uintptr_t mutex)
{
    size_t at = find_named(mutex);
    sw_name name = at < NAMED_MAX ? named[at].name : 0;
    return name ? sw_name_text(name) : NULL;
}
