/* Does what real programs do while they are profiled. Usage: host_behaviour SCENARIO [ARGUMENT] */
#include "host.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

static const char *argument;
static pthread_barrier_t together;
static atomic_bool done;

static void *burn_three_parts(void *unused)
{
    pthread_setname_np(pthread_self(), "heavy");
    pthread_barrier_wait(&together);
    burn(1800);
    return unused;
}

static void *burn_one_part(void *unused)
{
    pthread_setname_np(pthread_self(), "light");
    pthread_barrier_wait(&together);
    burn(600);
    return unused;
}

/* One thread is there before the profiler, and one comes after. */
static void split(void)
{
    pthread_barrier_init(&together, NULL, 3);
    pthread_t heavy = start_thread(burn_three_parts);
    sw_profiler *profiler = start_profiler();
    flush_profiler(profiler);
    pthread_t light = start_thread(burn_one_part);
    flush_profiler(profiler);
    pthread_barrier_wait(&together);
    pthread_join(heavy, NULL);
    pthread_join(light, NULL);
    stop_profiler(profiler);
}

/* For each line "BURN_MS TIMEOUT_MS" of its input, burns, flushes and prints how that went. Then it stops. */
static void obey(void)
{
    sw_profiler *profiler = start_profiler();
    uint32_t timeout_ms = PATIENCE_MS;
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char *rest;
        burn(strtol(line, &rest, 10));
        timeout_ms = (uint32_t)strtol(rest, NULL, 10);
        sw_result result = sw_profiler_flush(profiler, timeout_ms);
        printf("%d", result);
        for (sw_statistic which = 0; which <= SW_STATISTIC_OVERHEAD_NS; which++)
            printf(" %llu", (unsigned long long)sw_profiler_statistic(profiler, which));
        printf(" %s\n", result == SW_RESULT_OK ? "ok" : sw_result_detail());
        fflush(stdout);
    }
    sw_profiler_stop(profiler, timeout_ms);
}

static void *burn_and_sleep(void *unused)
{
    int idle[2];
    REQUIRE(pipe(idle) == 0);
    for (int round = 0; round < 150; round++) {
        errno = EDOM;
        burn(2);
        REQUIRE(*(volatile int *)&errno == EDOM);
        REQUIRE(poll(&(struct pollfd){.fd = idle[0], .events = POLLIN}, 1, 1) == 0);
        REQUIRE(nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL) == 0);
    }
    return unused;
}

static int wake_up[2];

static void *block_in_read(void *unused)
{
    char byte;
    burn(5);
    REQUIRE(read(wake_up[0], &byte, 1) == 1);
    return unused;
}

/* With a timeout, a read is not restarted after a signal, so this one would show any. */
static void sleep_between_work(void)
{
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, wake_up) == 0);
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    REQUIRE(setsockopt(wake_up[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
    sw_profiler *profiler = start_profiler();
    pthread_t reader = start_thread(block_in_read);
    pthread_t other = start_thread(burn_and_sleep);
    burn_and_sleep(NULL);
    pthread_join(other, NULL);
    REQUIRE(write(wake_up[1], "", 1) == 1);
    pthread_join(reader, NULL);
    stop_profiler(profiler);
}

static int skip_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)file;
    (void)size;
    (void)context;
    return 0;
}

static void *load_and_allocate(void *unused)
{
    for (long end = cpu_ms() + 300; cpu_ms() < end;) {
        void *plugin = dlopen(argument, RTLD_NOW);
        REQUIRE(plugin);
        void *volatile block = malloc(100000);
        dl_iterate_phdr(skip_file, NULL);
        free(block);
        dlclose(plugin);
    }
    return unused;
}

static void use_loader(void)
{
    sw_profiler *profiler = start_profiler();
    pthread_t other = start_thread(load_and_allocate);
    load_and_allocate(NULL);
    pthread_join(other, NULL);
    stop_profiler(profiler);
}

static sw_profiler *parent_profiler;

static void *keep_uploading(void *unused)
{
    while (!done) {
        burn(5);
        flush_profiler(parent_profiler);
    }
    return unused;
}

NOT_INLINED static void live_as_child(bool profiled)
{
    REQUIRE(sw_profiler_flush(parent_profiler, PATIENCE_MS) == SW_RESULT_NOT_RUNNING);
    dl_iterate_phdr(skip_file, NULL);
    if (profiled) {
        start_profiler();
        burn(50);
    }
    REQUIRE(sw_profiler_stop(parent_profiler, PATIENCE_MS) == SW_RESULT_NOT_RUNNING);
    exit(0);
}

/* Three of the children profile themselves. */
static void fork_often(void)
{
    parent_profiler = start_profiler();
    pthread_t other = start_thread(keep_uploading);
    for (int round = 0; round < 150; round++) {
        pid_t child = fork();
        REQUIRE(child >= 0);
        if (child == 0)
            live_as_child(round % 50 == 25);
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    done = true;
    pthread_join(other, NULL);
    stop_profiler(parent_profiler);
}

static void *burn_until_done(void *unused)
{
    while (!done)
        burn(1);
    return unused;
}

/* Signals keep coming while profilers start and stop, and while the process becomes another program. */
static void restart_then_exec(void)
{
    start_thread(burn_until_done);
    for (int round = 0; round < 15; round++) {
        sw_profiler *profiler = start_profiler();
        sw_profiler *second;
        REQUIRE(sw_profiler_start(NULL, &second) == SW_RESULT_RUNNING && !second);
        burn(5);
        stop_profiler(profiler);
    }
    start_profiler();
    execl("/bin/sh", "sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; echo survived", (char *)NULL);
    REQUIRE(false);
}

/* The library's connection is open when the host closes everything, and takes the same numbers for its own sockets.
 * From then on the library must neither write to those nor take a number. */
static void close_descriptors(void)
{
    sw_profiler *profiler = start_profiler();
    burn(50);
    flush_profiler(profiler);
    closefrom(STDERR_FILENO + 1);
    int ends[8][2];
    for (size_t pair = 0; pair < 8; pair++)
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends[pair]) == 0);
    for (long end = cpu_ms() + 300; cpu_ms() < end;) {
        int lowest = dup(STDIN_FILENO);
        REQUIRE(lowest == ends[7][1] + 1);
        close(lowest);
    }
    stop_profiler(profiler);
    for (size_t end = 0; end < 16; end++) {
        char byte;
        REQUIRE(read(ends[end / 2][end % 2], &byte, 1) == -1 && errno == EAGAIN);
    }
}

static void ignore_signal(int number)
{
    (void)number;
}

static void take_signal(void)
{
    sw_profiler *profiler;
    signal(SIGPROF, ignore_signal);
    REQUIRE(sw_profiler_start(NULL, &profiler) == SW_RESULT_SIGNAL_IN_USE);
    puts(sw_result_detail());
    REQUIRE(signal(SIGPROF, SIG_DFL) == ignore_signal);

    profiler = start_profiler();
    signal(SIGPROF, ignore_signal);
    REQUIRE(sw_profiler_flush(profiler, PATIENCE_MS) == SW_RESULT_SIGNAL_IN_USE);
    puts(sw_result_detail());
    REQUIRE(sw_profiler_stop(profiler, PATIENCE_MS) == SW_RESULT_SIGNAL_IN_USE);
}

static void *burn_unseen(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    burn(500);
    return unused;
}

static void block_signals(void)
{
    sw_profiler *profiler = start_profiler();
    pthread_join(start_thread(burn_unseen), NULL);
    stop_profiler(profiler);
}

static void never_stop(void)
{
    start_profiler();
    burn(200);
    printf("still buffered");
}

static void end_main_thread(void)
{
    never_stop();
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"split", split},
        {"obey", obey},
        {"sleep", sleep_between_work},
        {"loader", use_loader},
        {"fork", fork_often},
        {"restart", restart_then_exec},
        {"close", close_descriptors},
        {"take-signal", take_signal},
        {"block-signals", block_signals},
        {"exit", never_stop},
        {"pthread-exit", end_main_thread},
        {NULL, NULL},
    };
    REQUIRE(argc >= 2);
    argument = argv[2];
    run_scenario(scenarios, argv[1]);
    return 0;
}
