/* Allocates, locks and waits in known amounts. Usage: host_profiles SCENARIO [PLUGIN]
 * If the library is preloaded, and so already running, it makes no call into it but to name a mutex. */
#include "host.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#define MIB ((size_t)1 << 20)

static sw_profiler *profiler;
static const char *plugin_path;
static void *volatile latest;
static void *kept[40000];
static size_t kept_count;

static void keep(void *block)
{
    latest = kept[kept_count++] = block;
}

NOT_INLINED static void leak_sessions(void)
{
    keep(malloc(1000));
}

NOT_INLINED static void churn_small(void)
{
    for (int round = 0; round < 100; round++)
        free(latest = malloc(40));
}

/* Holds each block for a while, so that the recorder sees it alive. */
NOT_INLINED static void churn_cached(size_t round)
{
    static void *cache[64];
    free(cache[round % 64]);
    latest = cache[round % 64] = round < 19000 ? malloc(2000) : NULL;
}

static void leak(void)
{
    for (size_t round = 0; round < 20000; round++) {
        leak_sessions();
        churn_small();
        churn_cached(round);
        if (round % 100 == 0)
            sleep_ms(1);
    }
}

NOT_INLINED static void allocate_in_every_way(void)
{
    keep(malloc(MIB));
    keep(calloc(2, MIB));
    latest = malloc(4 * MIB);
    keep(realloc(latest, 8 * MIB));
    keep(aligned_alloc(64, 16 * MIB));
    keep(memalign(64, 32 * MIB));
    REQUIRE(posix_memalign(&kept[kept_count++], 64, 64 * MIB) == 0);

    /* A block that cannot grow stays. */
    volatile size_t too_much = SIZE_MAX / 2;
    REQUIRE(!realloc(kept[0], too_much) && errno == ENOMEM);
}

static void *allocate_little(void *unused)
{
    free(latest = malloc(8000));
    return unused;
}

static void many_small_threads(void)
{
    for (int round = 0; round < 2000; round++)
        pthread_join(start_thread(allocate_little), NULL);
}

static void allocate_in_plugin(void)
{
    void *plugin = dlopen(plugin_path, RTLD_LAZY);
    REQUIRE(plugin);
    flush_profiler(profiler);
    void *(*allocate)(size_t) = (void *(*)(size_t))dlsym(plugin, "allocate_in_plugin");
    keep(allocate(5 * MIB));
}

static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t disk_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_locked;

/* The C library sets a mutex's word to 2 once somebody waits for it. */
__attribute__((no_sanitize("thread"))) static void hold_against_waiter(pthread_mutex_t *mutex, long duration_ms)
{
    sem_post(&is_locked);
    while (*(volatile int *)&mutex->__data.__lock != 2)
        sleep_ms(1);
    sleep_ms(duration_ms);
}

/* Optimised, its last call is a jump, so it is not on the stack when the mutex is unlocked. */
NOT_INLINED static void rebuild_index(void)
{
    pthread_mutex_lock(&index_lock);
    hold_against_waiter(&index_lock, 100);
    pthread_mutex_unlock(&index_lock);
}

NOT_INLINED static void look_up(void)
{
    pthread_mutex_lock(&index_lock);
    pthread_mutex_unlock(&index_lock);
    STAY_ON_STACK();
}

static void *maintain(void *unused)
{
    pthread_setname_np(pthread_self(), "maintenance");
    rebuild_index();
    STAY_ON_STACK();
    return unused;
}

static void lock_holder(void)
{
    sw_mutex_set_name(&index_lock, "index");
    for (int round = 0; round < 3; round++) {
        pthread_t holder = start_thread(maintain);
        sem_wait(&is_locked);
        look_up();
        pthread_join(holder, NULL);
    }
    for (int round = 0; round < 1000; round++)
        look_up();
}

static void *sync_disk(void *unused)
{
    pthread_mutex_lock(&disk_lock);
    hold_against_waiter(&disk_lock, 0);
    hold_against_waiter(&index_lock, 100);
    pthread_mutex_unlock(&disk_lock);
    return unused;
}

static void *save_index(void *unused)
{
    pthread_mutex_lock(&index_lock);
    pthread_mutex_lock(&disk_lock);
    pthread_mutex_unlock(&disk_lock);
    pthread_mutex_unlock(&index_lock);
    return unused;
}

static void lock_chain(void)
{
    pthread_t root = start_thread(sync_disk);
    sem_wait(&is_locked);
    pthread_t middle = start_thread(save_index);
    sem_wait(&is_locked);
    look_up();
    pthread_join(root, NULL);
    pthread_join(middle, NULL);
}

static void *die_holding(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void *add_under_lock(void *total)
{
    for (int round = 0; round < 100000; round++) {
        pthread_mutex_lock(&index_lock);
        ++*(long *)total;
        pthread_mutex_unlock(&index_lock);
    }
    return NULL;
}

static void mutex_kinds(void)
{
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    REQUIRE(pthread_mutex_lock(&checked) == 0);
    REQUIRE(pthread_mutex_lock(&checked) == EDEADLK);
    REQUIRE(pthread_mutex_trylock(&checked) == EBUSY);
    REQUIRE(pthread_mutex_unlock(&checked) == 0);
    REQUIRE(pthread_mutex_unlock(&checked) == EPERM);

    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    REQUIRE(pthread_mutex_lock(&recursive) == 0 && pthread_mutex_lock(&recursive) == 0);
    REQUIRE(pthread_mutex_unlock(&recursive) == 0 && pthread_mutex_unlock(&recursive) == 0);

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    static pthread_mutex_t robust;
    pthread_mutex_init(&robust, &attributes);
    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, die_holding, &robust) == 0 && pthread_join(other, NULL) == 0);
    REQUIRE(pthread_mutex_lock(&robust) == EOWNERDEAD);

    long total = 0;
    REQUIRE(pthread_create(&other, NULL, add_under_lock, &total) == 0);
    add_under_lock(&total);
    REQUIRE(pthread_join(other, NULL) == 0 && total == 200000);
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Prints how long it really took. */
NOT_INLINED static void wait_for_reply(void)
{
    long start_ms = now_ms();
    sleep_ms(600);
    printf("%ld\n", now_ms() - start_ms);
}

static void *burn_briefly(void *unused)
{
    pthread_setname_np(pthread_self(), "brief");
    burn(25);
    return unused;
}

/* They start with every signal blocked, as the workers of many pools do. */
static void brief_threads(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int round = 0; round < 30; round++)
        pthread_join(start_thread(burn_briefly), NULL);
}

/* Prints the file that each hookable call leads to. */
static void print_bindings(void)
{
    Dl_info file;
    REQUIRE(dladdr((void *)malloc, &file));
    puts(file.dli_fname);
    REQUIRE(dladdr((void *)pthread_mutex_lock, &file));
    puts(file.dli_fname);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"leak", leak},
        {"allocators", allocate_in_every_way},
        {"small-threads", many_small_threads},
        {"plugin", allocate_in_plugin},
        {"lock-holder", lock_holder},
        {"lock-chain", lock_chain},
        {"mutex-kinds", mutex_kinds},
        {"wait", wait_for_reply},
        {"brief-threads", brief_threads},
        {"bindings", print_bindings},
        {NULL, NULL},
    };
    REQUIRE(argc >= 2 && sem_init(&is_locked, 0, 0) == 0);
    plugin_path = argv[2];
    profiler = getenv("LD_PRELOAD") ? NULL : start_profiler();
    run_scenario(scenarios, argv[1]);
    stop_profiler(profiler);
    return 0;
}
