/* A small program to profile. One thread counts primes, and another sorts and hashes numbers.
 *
 *     STACKWELL_SERVER=http://127.0.0.1:4040 workshop [SECONDS]
 *
 * It is built like any optimised program, without frame pointers. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <stackwell.h>

/* An inlined function's time would be shown as its caller's. */
#define NOT_INLINED __attribute__((noinline))

#define NUMBER_COUNT 20000

static double deadline_seconds;

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

NOT_INLINED static bool is_prime(uint32_t number)
{
    for (uint32_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0)
            return false;
    }
    return true;
}

NOT_INLINED static uint64_t count_primes(uint32_t first, uint32_t count)
{
    uint64_t primes = 0;
    for (uint32_t number = first; number < first + count; number++)
        primes += is_prime(number);
    return primes;
}

static void *prime_worker(void *total)
{
    pthread_setname_np(pthread_self(), "primes");
    for (uint32_t round = 0; now_seconds() < deadline_seconds; round++)
        *(uint64_t *)total += count_primes(1000000 + round % 100 * 10000, 10000);
    return NULL;
}

NOT_INLINED static void hash_numbers(uint64_t *numbers, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        for (int round = 0; round < 50; round++)
            numbers[at] = (numbers[at] ^ numbers[at] >> 29) * UINT64_C(0x9e3779b97f4a7c15) + at;
    }
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t left_number = *(const uint64_t *)left;
    uint64_t right_number = *(const uint64_t *)right;
    return (left_number > right_number) - (left_number < right_number);
}

/* Its stacks pass through the C library and come back into this file. */
NOT_INLINED static uint64_t find_median(uint64_t *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    return numbers[count / 2];
}

static void *median_worker(void *median)
{
    static uint64_t numbers[NUMBER_COUNT];
    pthread_setname_np(pthread_self(), "medians");
    for (size_t round = 0; now_seconds() < deadline_seconds; round++) {
        size_t count = NUMBER_COUNT - round % 100;
        hash_numbers(numbers, count);
        *(uint64_t *)median = find_median(numbers, count);
    }
    return NULL;
}

static bool work_for(double seconds)
{
    deadline_seconds = now_seconds() + seconds;
    uint64_t primes = 0;
    uint64_t median = 0;
    pthread_t threads[2];
    if (pthread_create(&threads[0], NULL, prime_worker, &primes) != 0)
        return false;
    bool both_started = pthread_create(&threads[1], NULL, median_worker, &median) == 0;
    pthread_join(threads[0], NULL);
    if (both_started)
        pthread_join(threads[1], NULL);
    printf("counted %llu primes; the last median was %llu\n", (unsigned long long)primes, (unsigned long long)median);
    return both_started;
}

int main(int argc, char **argv)
{
    char *rest = "";
    double seconds = argc > 1 ? strtod(argv[1], &rest) : 10;
    if (argc > 2 || *rest || !(seconds > 0 && seconds <= 3600)) {
        fprintf(stderr, "usage: workshop [SECONDS]\nKeeps two threads busy, for 10 seconds or up to 3600.\n");
        return 2;
    }

    /* Options that are not set here, such as the server, come from the environment. */
    sw_options *options = sw_options_create();
    sw_options_set_label(options, "version", "1.0");
    sw_profiler *profiler;
    if (sw_profiler_start(options, &profiler) != SW_RESULT_OK)
        fprintf(stderr, "workshop: running without a profiler: %s\n", sw_result_detail());
    sw_options_destroy(options);

    bool worked = work_for(seconds);

    if (sw_profiler_stop(profiler, 5000) != SW_RESULT_OK)
        fprintf(stderr, "workshop: the profile is incomplete: %s\n", sw_result_detail());
    return worked ? 0 : 1;
}
