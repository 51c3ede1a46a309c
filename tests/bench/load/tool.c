#include "tool.h"

#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(1);
}

void *allocate(size_t count, size_t item_size)
{
    void *block = sw_alloc(count, item_size);
    NEED(block);
    return block;
}

int64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SW_SECOND + now.tv_nsec;
}

void run_threads(size_t count, void *(*work)(void *), void *context)
{
    pthread_t *threads = allocate(count, sizeof *threads);
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, context) != 0)
            die("cannot start %zu threads", count);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    sw_free(threads);
}

size_t core_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (size_t)count : 1;
}

static sw_buffer reply_text;
static sw_json_writer reply;

sw_json_writer *reply_begin(void)
{
    sw_json_begin(&reply, &reply_text);
    sw_json_open_object(&reply, NULL);
    return &reply;
}

void reply_end(void)
{
    sw_json_close_object(&reply);
    sw_json_end(&reply);
    if (reply_text.failed || fwrite(reply_text.data, reply_text.size, 1, stdout) != 1 || fflush(stdout) != 0)
        die("cannot write the reply");
    sw_buffer_free(&reply_text);
}

static uint64_t random_next(generator *random)
{
    uint64_t mixed = random->state += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
}

generator random_seeded(uint64_t seed, uint64_t upload)
{
    generator random = {seed};
    random.state = random_next(&random) ^ upload;
    return (generator){random_next(&random)};
}

uint64_t random_below(generator *random, uint64_t bound)
{
    return (uint64_t)((unsigned __int128)random_next(random) * bound >> 64);
}

double random_unit(generator *random)
{
    return ((double)(random_next(random) >> 12) + 0.5) * 0x1p-52;
}

int64_t random_log_normal(generator *random, double median, double sigma)
{
    double radius = sqrt(-2 * log(random_unit(random)));
    return 1 + (int64_t)(median * exp(sigma * radius * cos(2 * M_PI * random_unit(random))));
}
