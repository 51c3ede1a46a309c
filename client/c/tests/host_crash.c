/* Crashes in the way that its argument names, with the option `crashes` on. */
#include <semaphore.h>
#include <setjmp.h>

#include "faults.h"

static sw_profiler *profiler;

static void start_catching(void)
{
    sw_options *options = sw_options_create();
    REQUIRE(sw_options_set(options, "crashes", "true") == SW_RESULT_OK);
    REQUIRE(sw_profiler_start(options, &profiler) == SW_RESULT_OK);
    sw_options_destroy(options);
}

static void handle_first(void (*handler)(int))
{
    REQUIRE(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
    start_catching();
}

static void say_and_die(int number)
{
    say("the earlier handler ran\n");
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static void overflow_main(void)
{
    handle_first(say_and_die);
    hot_before_the_end(100);
    overflow_stack(NULL);
}

static void overflow_worker(void)
{
    handle_first(say_and_die);
    hot_before_the_end(100);
    pthread_join(start_thread(overflow_stack), NULL);
}

static sem_t released;
static _Atomic pid_t waiter_id;

static void *overflow_when_released(void *unused)
{
    waiter_id = gettid();
    REQUIRE(sem_wait(&released) == 0);
    return overflow_stack(unused);
}

static bool waiter_sleeps(void)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/wchan", (int)waiter_id);
    FILE *file = fopen(text, "r");
    bool sleeps = file && fgets(text, sizeof text, file) && strstr(text, "futex");
    if (file)
        fclose(file);
    return sleeps;
}

static void overflow_earlier_worker(void)
{
    sem_init(&released, 0, 0);
    pthread_t worker = start_thread(overflow_when_released);
    for (int tries = 0; tries < 2000 && !waiter_sleeps(); tries++)
        usleep(1000);
    handle_first(say_and_die);
    hot_before_the_end(100);
    sem_post(&released);
    pthread_join(worker, NULL);
}

static void crash_at_work(void)
{
    start_catching();
    sw_scope render_frame = sw_render_frame_begin(16000000);
    sw_scope span = sw_span_begin("finished");
    hot_before_the_end(200);
    sw_span_end(span);
    sw_render_frame_end(render_frame);
    sw_span_begin("unfinished");
    /* The handler must need no descriptor. */
    while (dup(STDOUT_FILENO) >= 0)
        continue;
    write_to_nowhere();
}

NOT_INLINED static void call_nothing(void)
{
    static void (*volatile nothing)(void);
    start_catching();
    nothing(); /* NOLINT(clang-analyzer-core.CallAndMessage): this is the crash */
    STAY_ON_STACK();
}

/* With several threads, glibc aborts while it holds the heap's lock. */
NOT_INLINED static void free_twice(void)
{
    start_catching();
    void *volatile block = malloc(5000);
    void *volatile neighbour = malloc(5000);
    free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc): this is the crash */
    free(neighbour);
}

static pthread_barrier_t together;

static void *crash_with_others(void *unused)
{
    pthread_barrier_wait(&together);
    write_to_nowhere();
    return unused;
}

static void crash_together(void)
{
    start_catching();
    pthread_barrier_init(&together, NULL, 4);
    for (int count = 1; count < 4; count++)
        start_thread(crash_with_others);
    crash_with_others(NULL);
}

static void exit_at_once(int number)
{
    exit(number); /* NOLINT(bugprone-signal-handler, cert-sig30-c): as many programs do */
}

static void exit_in_handler(void)
{
    handle_first(exit_at_once);
    write_to_nowhere();
}

static sigjmp_buf before_fault;

static void jump_back(int number)
{
    siglongjmp(before_fault, number);
}

static void recover(void)
{
    handle_first(jump_back);
    for (volatile int count = 0; count < 1000; count++) {
        if (!sigsetjmp(before_fault, true))
            write_to_nowhere();
    }
}

static void start_and_stop(void)
{
    start_catching();
    stop_profiler(profiler);
}

int main(int count, char **arguments)
{
    static const scenario scenarios[] = {
        {"overflow-main", overflow_main},
        {"overflow-worker", overflow_worker},
        {"overflow-earlier-worker", overflow_earlier_worker},
        {"at-work", crash_at_work},
        {"call-nothing", call_nothing},
        {"free-twice", free_twice},
        {"together", crash_together},
        {"exit-in-handler", exit_in_handler},
        {"recover", recover},
        {"start-and-stop", start_and_stop},
        {0},
    };
    run_scenario(scenarios, count > 1 ? arguments[1] : "");
}
