/* Forks, restarts, execs and closes descriptors, as often as its second argument says. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "faults.h"

static char **arguments;
static long rounds;
static sw_profiler *profiler;
static atomic_bool finished;

NOT_INLINED static void *work_as_parent(void *unused)
{
    while (!finished) {
        SW_SPAN("parent");
        burn(1);
        usleep(10000);
    }
    return unused;
}

/* Prints how many samples the parent recorded. */
static void fork_children(void)
{
    profiler = start_profiler();
    pthread_t workers[] = {start_thread(work_as_parent), start_thread(work_as_parent)};
    for (long round = 0; round < rounds; round++) {
        pid_t child = fork();
        if (child == 0) {
            sw_profiler *own = start_profiler();
            sw_mark("child");
            stop_profiler(own);
            _exit(0);
        }
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    finished = true;
    pthread_join(workers[0], NULL);
    pthread_join(workers[1], NULL);
    sw_profiler_pause(profiler);
    flush_profiler(profiler);
    printf("%d %" PRIu64 "\n", (int)getpid(), sw_profiler_statistic(profiler, SW_STATISTIC_SAMPLES_RECORDED));
    stop_profiler(profiler);
}

static atomic_long batch_count;

static void accept_batch(void *context, const sw_request *request, sw_reply *reply)
{
    (void)context;
    (void)request;
    /* Every other reply changes the rate. */
    snprintf(reply->text, sizeof reply->text, "{\"steering\": {\"capture\": %s}}",
             batch_count++ % 2 ? "null" : "{\"rate\": 700, \"remaining_ms\": 50}");
    reply->status = 200;
}

static sw_profiler *start_without_collector(void)
{
    sw_options *options = sw_options_create();
    REQUIRE(sw_options_set_transport(options, &(sw_transport){.send = accept_batch}) == SW_RESULT_OK);
    sw_profiler *started;
    REQUIRE(sw_profiler_start(options, &started) == SW_RESULT_OK);
    sw_options_destroy(options);
    return started;
}

static void *spin(void *unused)
{
    while (!finished) {
        for (volatile int count = 0; count < 50000; count++)
            continue;
        usleep(200);
    }
    return unused;
}

/* Prints how many batches had samples in them. A fast machine may need more rounds to get one. */
static void restart(void)
{
    pthread_t spinner = start_thread(spin);
    for (long round = 0; round < rounds || !batch_count; round++)
        stop_profiler(start_without_collector());
    finished = true;
    pthread_join(spinner, NULL);
    printf("%ld\n", (long)batch_count);
}

/* Every other exec happens with SIGPROF blocked, and so perhaps pending. The new program lets it in unprotected. */
static void exec_again(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPROF);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    if (!rounds) {
        burn(20);
        puts("survived");
        return;
    }
    start_without_collector();
    if (rounds % 2)
        sigprocmask(SIG_BLOCK, &signals, NULL);
    burn(1);
    char fewer[24];
    snprintf(fewer, sizeof fewer, "%ld", rounds - 1);
    REQUIRE(execl(arguments[0], arguments[0], arguments[1], fewer, NULL) == 0);
}

/* Every low descriptor becomes the host's own empty file, which must stay empty. The last round crashes. */
static void reuse_descriptors(void)
{
    profiler = start_profiler();
    for (long round = 0; round < rounds; round++) {
        closefrom(STDERR_FILENO + 1);
        for (int expected = STDERR_FILENO + 1; expected < 64; expected++)
            REQUIRE(open(arguments[3], O_WRONLY | O_APPEND) == expected);
        hot_before_the_end(10);
        flush_profiler(profiler);
        for (int descriptor = STDERR_FILENO + 1; descriptor < 64; descriptor++)
            REQUIRE(fcntl(descriptor, F_GETFD) == 0);
    }
    write_to_nowhere();
}

static void *use_everything(void *unused)
{
    static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;
    for (int round = 0; round < 10; round++) {
        SW_SPAN_WITH_CPU("work");
        SW_LABEL("round", round % 2 ? "odd" : "even");
        sw_scope render_frame = sw_render_frame_begin(1000000);
        pthread_mutex_lock(&contended);
        void *volatile block = malloc(300000);
        burn(1);
        free(block);
        pthread_mutex_unlock(&contended);
        sw_render_frame_end(render_frame);
        sw_counter_add("rounds", 1);
        if (round == 3)
            sw_profiler_pause(profiler);
        sw_profiler_resume(profiler);
        if (round % 4 == 0)
            flush_profiler(profiler);
        sw_profiler_statistic(profiler, SW_STATISTIC_SAMPLES_DELIVERED);
    }
    return unused;
}

/* For ThreadSanitizer: threads that come and go call the library, over HTTP and over a transport that steers. */
static void race(void)
{
    for (long round = 0; round < rounds; round++) {
        profiler = round % 2 ? start_without_collector() : start_profiler();
        pthread_t threads[4];
        for (int at = 0; at < 4; at++)
            threads[at] = start_thread(use_everything);
        for (int at = 0; at < 4; at++)
            pthread_join(threads[at], NULL);
        stop_profiler(profiler);
    }
}

int main(int count, char **given)
{
    static const scenario scenarios[] = {
        {"fork", fork_children}, {"restart", restart},
        {"exec", exec_again},    {"descriptors", reuse_descriptors},
        {"race", race},          {0},
    };
    REQUIRE(count >= 3);
    arguments = given;
    rounds = strtol(given[2], NULL, 10);
    run_scenario(scenarios, given[1]);
}
