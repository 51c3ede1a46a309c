#include "record/threads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/result.h"
#include "base/system.h"

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* A listing can skip a thread while others end, and the ring may still hold samples that need the name. */
#define SCANS_MISSED_MAX 2

typedef struct {
    pid_t id;
    bool armed;
    uint8_t scans_missed;
    timer_t timer;
    char name[17];
} host_thread;

static size_t known_count(const sw_threads *threads)
{
    return threads->threads.size / sizeof(host_thread);
}

static int compare_threads(const void *left_pointer, const void *right_pointer)
{
    const host_thread *left = left_pointer;
    const host_thread *right = right_pointer;
    return (left->id > right->id) - (left->id < right->id);
}

static host_thread *find_among_first(sw_threads *threads, size_t count, pid_t id)
{
    host_thread key = {.id = id};
    return count ? bsearch(&key, threads->threads.data, count, sizeof key, compare_threads) : NULL;
}

/* Leaves `text` alone if the thread is gone. */
static void read_thread_file(pid_t id, const char *name, char *text, size_t text_size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", (int)id, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    ssize_t size = pread(file, text, text_size - 1, 0);
    close(file);
    if (size > 0)
        text[size - (text[size - 1] == '\n')] = '\0';
}

/* The kernel's name for a thread's CPU clock. pthread_getcpuclockid would need its pthread_t. */
static clockid_t cpu_clock_of(pid_t id)
{
    return (clockid_t)(~(unsigned)id << 3 | 6);
}

static void disarm(host_thread *thread)
{
    if (thread->armed)
        timer_delete(thread->timer);
    thread->armed = false;
}

static void arm(const sw_threads *threads, host_thread *thread)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event.sigev_value.sival_int = threads->ticket;
    event.sigev_notify_thread_id = thread->id;
    thread->armed = timer_create(cpu_clock_of(thread->id), &event, &thread->timer) == 0;

    /* With a random first period, a thread that uses half a period of CPU is sampled half the time, not never. */
    struct itimerspec times = {.it_interval = sw_timespec(threads->period_ns),
                               .it_value = sw_timespec(1 + (int64_t)(sw_random() % (uint64_t)threads->period_ns))};
    if (thread->armed && timer_settime(thread->timer, 0, &times, NULL) != 0)
        disarm(thread);
}

/* Threads after the first `sorted_count` were added by this scan. */
static void note_thread(sw_threads *threads, size_t sorted_count, pid_t id)
{
    host_thread *thread = find_among_first(threads, sorted_count, id);
    if (!thread) {
        threads->threads.failed = false;
        thread = known_count(threads) < SW_THREADS_MAX ? sw_bytes_extend(&threads->threads, sizeof *thread) : NULL;
        if (!thread)
            return;
        *thread = (host_thread){.id = id};
        read_thread_file(id, "comm", thread->name, sizeof thread->name);
    }
    thread->scans_missed = 0;
    if (!thread->armed && !threads->disarmed)
        arm(threads, thread);
}

/* A listing may also repeat a thread, and two timers would count it twice. */
static void remove_ended_and_repeated(sw_threads *threads)
{
    host_thread *all = threads->threads.data;
    size_t kept = 0;
    for (size_t at = 0; at < known_count(threads); at++) {
        if (all[at].scans_missed++ >= SCANS_MISSED_MAX || (kept && all[kept - 1].id == all[at].id))
            disarm(&all[at]);
        else
            all[kept++] = all[at];
    }
    threads->threads.size = kept * sizeof *all;
}

static bool is_own(const sw_threads *threads, pid_t id)
{
    return id == threads->own_ids[0] || id == threads->own_ids[1] || id == threads->own_ids[2];
}

sw_result sw_threads_scan(sw_threads *threads)
{
    DIR *directory = opendir("/proc/self/task");
    if (!directory)
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "cannot list the threads in /proc/self/task: %s", strerror(errno));
    size_t sorted_count = known_count(threads);
    threads->count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && !is_own(threads, id)) {
            threads->count++;
            note_thread(threads, sorted_count, id);
        }
    }
    closedir(directory);
    if (known_count(threads) > sorted_count)
        qsort(threads->threads.data, known_count(threads), sizeof(host_thread), compare_threads);
    remove_ended_and_repeated(threads);

    pid_t caller_id = gettid();
    const host_thread *caller = find_among_first(threads, known_count(threads), caller_id);
    if (is_own(threads, caller_id) || (caller ? caller->armed : known_count(threads) == SW_THREADS_MAX))
        return SW_RESULT_OK;
    return SW_FAILURE(SW_RESULT_NO_RESOURCES,
                      "cannot create a CPU timer: see `ulimit -i`, and whether /proc belongs to this PID namespace");
}

void sw_threads_renew_timers(sw_threads *threads)
{
    host_thread *all = threads->threads.data;
    for (size_t at = 0; at < known_count(threads); at++) {
        struct itimerspec left = {0};
        if (!all[at].armed)
            continue;
        /* The timer of a thread that has ended reads as stopped. */
        timer_gettime(all[at].timer, &left);
        if (!left.it_value.tv_sec && !left.it_value.tv_nsec) {
            disarm(&all[at]);
            arm(threads, &all[at]);
        }
    }
}

const char *sw_threads_name(sw_threads *threads, pid_t id)
{
    host_thread *thread = find_among_first(threads, known_count(threads), id);
    if (!thread)
        return "";
    read_thread_file(id, "comm", thread->name, sizeof thread->name);
    return thread->name;
}

bool sw_threads_host_has_ended(const sw_threads *threads)
{
    if (threads->count != 1)
        return false;
    /* "ID (NAME) STATE ...". The main thread stays listed, as a zombie, until the whole process ends. */
    char status[64] = "";
    read_thread_file(getpid(), "stat", status, sizeof status);
    const char *name_end = strrchr(status, ')');
    return name_end && strncmp(name_end, ") Z", 3) == 0;
}

void sw_threads_disarm(sw_threads *threads)
{
    threads->disarmed = true;
    host_thread *all = threads->threads.data;
    for (size_t at = 0; at < known_count(threads); at++)
        disarm(&all[at]);
}

void sw_threads_free(sw_threads *threads)
{
    sw_threads_disarm(threads);
    sw_bytes_free(&threads->threads);
}
