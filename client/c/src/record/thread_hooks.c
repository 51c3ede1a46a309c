#include "record/thread_hooks.h"

#include <signal.h>
#include <stdatomic.h>
#include <threads.h>

#include "base/imports.h"
#include "base/seccomp.h"
#include "base/system.h"
#include "crash/signal_stacks.h"
#include "instrument/gate.h"
#include "instrument/host_state.h"
#include "record/threads.h"

/* Threads that are created and have not yet run. Any more are left to the next scan. */
#define STARTING_MAX 1024

typedef struct {
    union {
        void *(*run)(void *);
        thrd_start_t run_c11;
    };
    void *argument;
} thread_start;

typedef struct {
    atomic_bool taken;
    thread_start start;
} handover;

/* Not allocated, since calling free would give a thread that never allocates an arena of its own. */
static handover handovers[STARTING_MAX];

static pthread_key_t exit_key;
static __typeof__(pthread_create) *original_pthread_create;
static __typeof__(thrd_create) *original_thrd_create;

static void end_thread(void *unused)
{
    (void)unused;
    sw_host_state host = sw_library_enter();
    sw_threads_leave();
    sw_library_leave(host);
}

__attribute__((noinline)) static thread_start prepare_thread(handover *given)
{
    thread_start start = given->start;
    given->taken = false;
    sw_host_state host = sw_library_enter();
    sw_signal_stack_provide();
    if (sw_threads_enter()) {
        pthread_setspecific(exit_key, &exit_key);
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGPROF);
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    }
    sw_library_leave(host);
    return start;
}

/* Optimised, this jumps to the thread's function, and so is in none of its stacks. */
static void *begin_thread(void *given)
{
    thread_start start = prepare_thread(given);
    return start.run(start.argument);
}

static int begin_c11_thread(void *given)
{
    thread_start start = prepare_thread(given);
    return start.run_c11(start.argument);
}

/* NULL if the new thread is not to be sampled from its start. */
static handover *take_handover(void)
{
    if (sw_inside_library || sw_gate_holds(SW_GATE_STOPPED) || sw_seccomp_forbids() || !sw_threads_are_wanted())
        return NULL;
    for (handover *place = handovers; place < handovers + STARTING_MAX; place++) {
        if (!place->taken && !atomic_exchange(&place->taken, true))
            return place;
    }
    return NULL;
}

static int hooked_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                                 void *argument)
{
    handover *given = take_handover();
    if (!given)
        return original_pthread_create(thread, attributes, run, argument);
    given->start = (thread_start){.run = run, .argument = argument};
    int error_number = original_pthread_create(thread, attributes, begin_thread, given);
    if (error_number)
        given->taken = false;
    return error_number;
}

static int hooked_thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    handover *given = take_handover();
    if (!given)
        return original_thrd_create(thread, run, argument);
    given->start = (thread_start){.run_c11 = run, .argument = argument};
    int result = original_thrd_create(thread, begin_c11_thread, given);
    if (result != thrd_success)
        given->taken = false;
    return result;
}

static void install(void)
{
    static const sw_import_hook hooks[] = {SW_IMPORT_HOOK(pthread_create), SW_IMPORT_HOOK(thrd_create)};
    if (pthread_key_create(&exit_key, end_thread) == 0)
        sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}

void sw_thread_hooks_install(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}
