/* Handles its own faults, or has threads, in the way that its argument names. It is built twice: linked with the
 * library, and as `faulting`, which knows nothing of it. */
#include <semaphore.h>
#include <setjmp.h>

#include "faults.h"

#ifdef UNMODIFIED
const char *sw_result_detail(void)
{
    return "nothing";
}
#endif

static sigjmp_buf before_fault;
static sem_t waiting;

NOT_INLINED static void *touch_bad_address(void *unused)
{
    static int *volatile bad = (int *)0x1234; /* NOLINT(performance-no-int-to-ptr): this is the crash */
    *bad = 1;
    return unused;
}

static void handle(int number, void (*handler)(int), int flags)
{
    struct sigaction seen;
    REQUIRE(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) == 0);
    REQUIRE(sigaction(number, NULL, &seen) == 0 && seen.sa_handler == handler && !(seen.sa_flags & SA_SIGINFO));
}

/* NOLINTBEGIN(bugprone-signal-handler, cert-sig30-c): as many programs do */
static void restore_and_kill(int number)
{
    signal(number, SIG_DFL);
    kill(getpid(), number);
}

static void kill_and_wait(int number)
{
    kill(getpid(), number);
    pause();
}

static void give_up(int number)
{
    if (number)
        abort();
}

static void fault_again(int number)
{
    signal(number, SIG_DFL);
    write_to_nowhere();
}

static void carry_on(int number)
{
    (void)number;
}

static void jump_back(int number)
{
    siglongjmp(before_fault, number);
}
/* NOLINTEND(bugprone-signal-handler, cert-sig30-c) */

static void recover(int flags)
{
    for (volatile int count = 0; count < 100; count++) {
        handle(SIGSEGV, jump_back, flags);
        if (!sigsetjmp(before_fault, true))
            touch_bad_address(NULL);
    }
}

NOT_INLINED static void *wait_with_signals_blocked(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_setname_np(pthread_self(), "blocker");
    sem_post(&waiting);
    pause();
    say("a thread woke\n");
    return unused;
}

NOT_INLINED static void *spin(void *unused)
{
    static volatile bool for_ever = true;
    sem_post(&waiting);
    while (for_ever)
        continue;
    return unused;
}

static void crash_among_threads(long blocker_count)
{
    sem_init(&waiting, 0, 0);
    for (long count = 0; count <= blocker_count; count++) {
        start_thread(count < blocker_count ? wait_with_signals_blocked : spin);
        while (sem_wait(&waiting) != 0)
            continue;
    }
    pthread_join(start_thread(touch_bad_address), NULL);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*handler)(int);
        int flags;
    } endings[] = {
        {"kill", restore_and_kill, 0},
        {"kill-at-once", restore_and_kill, SA_NODEFER},
        {"one-shot", kill_and_wait, (int)SA_RESETHAND},
        {"abort", give_up, 0},
        {"exit", _exit, 0},
        {"fault-again", fault_again, SA_NODEFER},
    };
    REQUIRE(count > 2);
#ifndef UNMODIFIED
    start_profiler();
#endif
    const char *name = arguments[1];
    if (strcmp(name, "threads") == 0)
        crash_among_threads(strtol(arguments[2], NULL, 10));
    for (size_t at = 0; at < sizeof endings / sizeof *endings; at++) {
        if (strcmp(name, endings[at].name) != 0)
            continue;
        handle(SIGSEGV, endings[at].handler, endings[at].flags);
        if (strcmp(arguments[2], "worker") == 0)
            pthread_join(start_thread(touch_bad_address), NULL);
        touch_bad_address(NULL);
    }
    if (strcmp(name, "recover") == 0)
        recover(0);
    if (strcmp(name, "recover-once") == 0)
        recover((int)SA_RESETHAND);
    if (strcmp(name, "ignore-abort") == 0)
        handle(SIGABRT, carry_on, 0);
    if (strcmp(arguments[2], "abort") == 0)
        abort();
    if (strcmp(arguments[2], "terminate") == 0)
        raise(SIGTERM);
    if (strcmp(arguments[2], "_exit") == 0)
        _exit(0);
}
