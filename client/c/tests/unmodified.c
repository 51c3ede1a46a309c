/* A program that is not linked with the library, for `stackwell run` and LD_PRELOAD. */
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "faults.h"

static char **arguments;

/* For REQUIRE. */
const char *sw_result_detail(void)
{
    return "nothing";
}

static void work(void)
{
    hot_before_the_end(200);
}

NOT_INLINED static void work_in_child(void)
{
    burn(201); /* or the compiler would merge this function with the next */
}

NOT_INLINED static void work_before_exec(void)
{
    burn(200);
}

/* A child that ends with _exit, and one that execs. */
static void start_children(void)
{
    if (fork() == 0) {
        work_in_child();
        _exit(0);
    }
    if (fork() == 0) {
        work_before_exec();
        execlp(arguments[0], arguments[0], "work", NULL);
    }
    while (wait(NULL) > 0)
        continue;
}

static void crash(void)
{
    hot_before_the_end(300);
    write_to_nowhere();
    STAY_ON_STACK();
}

static void say_and_raise(int number)
{
    say("its own handler ran\n");
    signal(number, SIG_DFL);
    raise(number);
}

static void crash_with_handler(void)
{
    if (signal(SIGSEGV, say_and_raise) == SIG_DFL)
        crash();
}

static void overflow_worker(void)
{
    pthread_t worker;
    if (pthread_create(&worker, NULL, overflow_stack, NULL) == 0)
        pthread_join(worker, NULL);
}

static void work_and_wait(void)
{
    work();
    printf("%d\n", (int)getpid());
    fflush(stdout);
    pause();
}

static volatile sig_atomic_t signal_count;

static void count_signal(int number)
{
    (void)number;
    signal_count++;
}

/* Prints how many its handler got. */
static void use_sigprof(void)
{
    signal(SIGPROF, count_signal);
    work();
    raise(SIGPROF);
    if (signal(SIGPROF, SIG_DFL) == count_signal)
        work();
    printf("%d\n", (int)signal_count);
}

/* As a launcher's child does before exec. Prints whether it saw its own handler being replaced. */
static void reset_every_signal(void)
{
    signal(SIGPROF, count_signal);
    work();
    for (int number = 1; number < NSIG; number++) {
        sighandler_t action[4] = {SIG_DFL};
        sighandler_t replaced[4] = {SIG_ERR};
        syscall(SYS_rt_sigaction, number, action, replaced, (size_t)NSIG / 8);
        if (number == SIGPROF)
            printf("%d\n", replaced[0] == count_signal);
    }
    work();
}

/* Prints what each way of waiting gave. A pending SIGPROF would come before SIGWINCH, whose number is higher. */
static void wait_for_any_signal(void)
{
    sigset_t every;
    sigset_t pending;
    sigfillset(&every);
    sigprocmask(SIG_BLOCK, &every, NULL);
    for (int way = 0; way < 4; way++) {
        while (sigpending(&pending) == 0 && !sigismember(&pending, SIGPROF))
            burn(1);
        raise(SIGWINCH);
        int number = 0;
        struct signalfd_siginfo received;
        if (way == 0)
            sigwait(&every, &number);
        else if (way == 1)
            number = sigwaitinfo(&every, NULL);
        else if (way == 2)
            number = sigtimedwait(&every, NULL, &(struct timespec){0});
        else if (read(signalfd(-1, &every, 0), &received, sizeof received) > 0)
            number = (int)received.ssi_signo;
        printf("%d\n", number);
    }
}

int main(int count, char **given)
{
    static const scenario scenarios[] = {
        {"work", work},
        {"children", start_children},
        {"crash", crash},
        {"own-handler", crash_with_handler},
        {"overflow", overflow_worker},
        {"wait", work_and_wait},
        {"sigprof", use_sigprof},
        {"reset-signals", reset_every_signal},
        {"sigwait", wait_for_any_signal},
        {0},
    };
    arguments = given;
    run_scenario(scenarios, count > 1 ? given[1] : "");
}
