/* A program for `stackwell attach`, which the tests build in several ways. For each line of its input, "PLACE
 * MILLISECONDS", it uses that much CPU in that place, and then prints the nanoseconds that it and its children have
 * used so far. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile uint64_t result;
static char block[1 << 20];
static int64_t wanted_ns;

static int64_t cpu_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

APART static void compute(void)
{
    for (int round = 0; round < 200000; round++)
        result = result * 31 + 7;
}

APART static void use_library(void)
{
    for (int round = 0; round < 8; round++)
        result += strlen(block + result % 8);
}

APART static void use_kernel(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    for (int round = 0; round < 8; round++)
        result += (uint64_t)read(zeros, block, sizeof block);
    close(zeros);
}

APART static void *repeat(void (*work)(void))
{
    for (int64_t end_ns = cpu_ns(CLOCK_THREAD_CPUTIME_ID) + wanted_ns; cpu_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
        work();
    return NULL;
}

APART static void *in_thread(void *unused)
{
    result += repeat(compute) == unused;
    return NULL;
}

APART static void in_children(int count)
{
    for (wanted_ns /= count; count--; wait(NULL)) {
        if (fork() == 0)
            _exit(repeat(compute) != NULL);
    }
}

/* Deeper than what the kernel copies of a stack. */
APART static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char room[4000];
    room[depth] = 1;
    if (depth)
        descend(depth - 1);
    else
        repeat(compute);
    result += (uint64_t)room[depth];
}

/* As a runtime would: a loop for x86-64 that keeps the frame pointer, whose address is printed. */
APART static void in_compiled_code(void)
{
    static const char loop[] = "\x55\x48\x89\xe5\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\x5d\xc3";
    static void *code;
    if (!code) {
        code = mmap(NULL, sizeof loop, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        printf("%p\n", memcpy(code, loop, sizeof loop));
    }
    void (*work)(void);
    memcpy(&work, &code, sizeof work);
    result += repeat(work) == NULL;
}

static void obey(const char *place)
{
    pthread_t thread;
    memset(block, 'x', sizeof block - 1);
    if (strcmp(place, "thread") == 0 && pthread_create(&thread, NULL, in_thread, NULL) == 0)
        pthread_join(thread, NULL);
    else if (strncmp(place, "child", 5) == 0)
        in_children(place[5] ? 100 : 1);
    else if (strcmp(place, "deep") == 0)
        descend(20);
    else if (strcmp(place, "compiled") == 0)
        in_compiled_code();
    else
        repeat(strcmp(place, "library") == 0 ? use_library : strcmp(place, "kernel") == 0 ? use_kernel : compute);
}

int main(void)
{
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        char *space = line + strcspn(line, " ");
        wanted_ns = strtoll(space, NULL, 10) * 1000000;
        *space = '\0';
        obey(line);
        struct rusage children;
        getrusage(RUSAGE_CHILDREN, &children);
        int64_t children_us = (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000 +
                              children.ru_utime.tv_usec + children.ru_stime.tv_usec;
        printf("%lld\n", (long long)cpu_ns(CLOCK_PROCESS_CPUTIME_ID) + children_us * 1000LL);
    }
    return 0;
}
