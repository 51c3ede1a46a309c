/* A busy program that knows nothing of libstackwell, to be run with it preloaded. It prints what it measured, as JSON.
 *
 *     busy WARM_UP_SECONDS STEADY_SECONDS PAIRED_SECONDS
 *     busy REQUESTS        forks a child for each, and prints nothing
 *     busy                 works for a slice at each line of its input, and prints the CPU time of that
 *
 * Its work passes through 64 functions, in stacks 10 to 30 deep, of which a few are hot and hundreds are rare. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"

#define FUNCTION_COUNT 64
#define MIXER UINT64_C(0x9e3779b97f4a7c15)

/* About 10 ms of work, which gets one sample at 100 Hz. */
#define TASKS_PER_SLICE 400

/* About 4 ms, which is what PostgreSQL takes to accept a connection and answer one query. */
#define TASKS_PER_REQUEST 160

typedef uint64_t step(uint64_t route, int depth);
static step *const steps[FUNCTION_COUNT];

/* Tasks share their first twelve calls in eight ways, and then go their own. */
#define DEFINE_STEP(number)                                                               \
    __attribute__((noinline)) static uint64_t step_##number(uint64_t route, int depth)    \
    {                                                                                     \
        uint64_t state = route;                                                           \
        if (depth >= 10 && (depth == 30 || (route * MIXER >> depth) % 6 == 0)) {          \
            for (uint64_t round = 0; round < 12000; round++)                              \
                state = (state ^ state >> 29) * MIXER + 0##number;                        \
            return state;                                                                 \
        }                                                                                 \
        state = ((depth < 12 ? route % 8 : route) + 0##number + (uint64_t)depth) * MIXER; \
        return steps[state >> 58](route, depth + 1) ^ state;                              \
    }
#define NAME_STEP(number) step_##number,
#define EIGHT(each, high) \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5) each(high##6) each(high##7)
#define ALL(each)  \
    EIGHT(each, 0) \
    EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3) EIGHT(each, 4) EIGHT(each, 5) EIGHT(each, 6) EIGHT(each, 7)

ALL(DEFINE_STEP)
static step *const steps[FUNCTION_COUNT] = {ALL(NAME_STEP)};

static volatile uint64_t result;

/* The same work each time. A route's share falls as one over its number. */
static void do_tasks(uint64_t count)
{
    for (uint64_t task = 1; task <= count; task++)
        result = steps[0]((task * MIXER >> 32) % (2U << task % 11), 0);
}

/* Returns the thread's CPU time. */
static int64_t do_slice(void)
{
    int64_t start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    do_tasks(TASKS_PER_SLICE);
    return read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static bool serve_requests(long count)
{
    for (int status = 0; count > 0; count--) {
        pid_t child = fork();
        if (child == 0) {
            do_tasks(TASKS_PER_REQUEST);
            exit(0);
        }
        if (waitpid(child, &status, 0) != child || status != 0)
            return false;
    }
    return true;
}

static int64_t deadline_after(const char *seconds)
{
    return read_ns(CLOCK_MONOTONIC) + (int64_t)(strtod(seconds, NULL) * 1e9);
}

static void work_until(int64_t deadline_ns)
{
    while (read_ns(CLOCK_MONOTONIC) < deadline_ns)
        do_slice();
}

static int64_t other_threads_cpu_ns(void)
{
    int64_t own_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    return read_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
}

/* By the system call, which no hook of the library sees. */
static int64_t do_slice_sampled(bool sampled)
{
    uint64_t signals = UINT64_C(1) << (SIGPROF - 1);
    syscall(SYS_rt_sigprocmask, sampled ? SIG_UNBLOCK : SIG_BLOCK, &signals, NULL, sizeof signals);
    return do_slice();
}

/* Each pair is one slice that is sampled and one that is not, and they take turns to go first. */
static void print_pairs(int64_t deadline_ns)
{
    for (int pair = 0; read_ns(CLOCK_MONOTONIC) < deadline_ns; pair++) {
        int64_t cpu_ns[2];
        cpu_ns[pair % 2] = do_slice_sampled(pair % 2);
        cpu_ns[!(pair % 2)] = do_slice_sampled(!(pair % 2));
        printf("%s[%lld, %lld]", pair ? ", " : "", (long long)cpu_ns[0], (long long)cpu_ns[1]);
    }
}

static long peak_kibibytes(void)
{
    long peak = 0;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);) {
        if (strncmp(line, "VmHWM:", 6) == 0)
            peak = strtol(line + 6, NULL, 10);
    }
    if (status)
        fclose(status);
    return peak;
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        for (; getchar() != EOF; fflush(stdout))
            printf("%lld\n", (long long)do_slice());
        return 0;
    }
    if (argc == 2)
        return !serve_requests(strtol(argv[1], NULL, 10));
    if (argc != 4)
        return 2;
    int64_t before_main_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    work_until(deadline_after(argv[1]));
    int64_t others_ns = other_threads_cpu_ns();
    int64_t own_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    work_until(deadline_after(argv[2]));
    printf("{\"warm_up_ns\": %lld, \"other_threads_ns\": %lld, \"own_ns\": %lld, \"pairs\": [",
           (long long)before_main_ns + others_ns, (long long)(other_threads_cpu_ns() - others_ns),
           (long long)(read_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns));
    print_pairs(deadline_after(argv[3]));
    printf("], \"peak_bytes\": %ld}\n", peak_kibibytes() * 1024);
    return 0;
}
