#include "record/threads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/result.h"
#include "instrument/context.h"
#include "record/sampler.h"

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* A listing can skip a thread while others end, and the rings may still hold records that need the name. */
#define SCANS_MISSED_MAX 2

/* A thread of the host that would have to wait longer for the lock leaves its entry to the next scan. */
#define HOST_PATIENCE_NS (20 * SW_MILLISECOND)

enum {
    CPU,
    WALL,
    CLOCK_COUNT
};

typedef struct {
    pid_t id;
    bool armed[CLOCK_COUNT];
    uint8_t scans_missed;
    timer_t timers[CLOCK_COUNT];
    char name[SW_THREAD_NAME_SIZE];
} host_thread;

/* The lock guards the rest. It is held for one thread's worth of system calls at a time, except to change periods. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int ticket; /* 0 while stopped */
static int64_t periods_ns[CLOCK_COUNT];
static uint64_t next_phases[CLOCK_COUNT];
static bool keeps_ended;
static _Atomic pid_t started_in;
static sw_bytes entries; /* host_thread, in order of id */

static size_t known_count(void)
{
    return entries.size / sizeof(host_thread);
}

static host_thread *entry_at(size_t place)
{
    return (host_thread *)entries.data + place;
}

/* Where the id is, or belongs. */
static size_t place_of(pid_t id)
{
    size_t low = 0;
    for (size_t high = known_count(); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entry_at(middle)->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static host_thread *find(pid_t id)
{
    size_t place = place_of(id);
    return place < known_count() && entry_at(place)->id == id ? entry_at(place) : NULL;
}

static host_thread *find_or_add(pid_t id)
{
    host_thread *thread = find(id);
    size_t place = place_of(id);
    entries.failed = false;
    if (thread || known_count() == SW_THREADS_MAX || !sw_bytes_extend(&entries, sizeof *thread))
        return thread;
    thread = entry_at(place);
    if (place + 1 < known_count())
        memmove(thread + 1, thread, (known_count() - 1 - place) * sizeof *thread);
    *thread = (host_thread){.id = id};
    return thread;
}

/* Leaves `text` alone if the thread is gone. */
void sw_threads_read_file(pid_t id, const char *name, char *text, size_t text_size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", (int)id, (int)id, name);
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

static void delete_timer(host_thread *thread, int clock)
{
    if (thread->armed[clock])
        timer_delete(thread->timers[clock]);
    thread->armed[clock] = false;
}

/* With a random first period, a thread that uses half a period of CPU is sampled half the time, not never. A CPU timer
 * fires at the first of the kernel's ticks after it is due, by when a short thread may have ended. So it is made due at
 * the start of the tick that its phase lies in, which gives each tick of a thread's life the same chance. */
static int64_t first_period_ns(int clock)
{
    int64_t phase_ns = (int64_t)((next_phases[clock] >> 32) * (uint64_t)periods_ns[clock] >> 32);
    next_phases[clock] += SW_PHASE_STEP;
    static struct timespec tick;
    if (!tick.tv_nsec)
        clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return 1 + phase_ns - (clock == CPU && tick.tv_nsec ? phase_ns % tick.tv_nsec : 0);
}

static void create_timer(host_thread *thread, int clock)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event.sigev_value.sival_int = clock == CPU ? ticket : SW_WALL_TICKET(ticket);
    event.sigev_notify_thread_id = thread->id;
    clockid_t id = clock == CPU ? cpu_clock_of(thread->id) : CLOCK_MONOTONIC;
    thread->armed[clock] = timer_create(id, &event, &thread->timers[clock]) == 0;
    struct itimerspec times = {sw_timespec(periods_ns[clock]), sw_timespec(first_period_ns(clock))};
    if (thread->armed[clock] && timer_settime(thread->timers[clock], 0, &times, NULL) != 0)
        delete_timer(thread, clock);
}

static void arm(host_thread *thread)
{
    for (int clock = 0; clock < CLOCK_COUNT; clock++) {
        if (!thread->armed[clock] && periods_ns[clock] && ticket)
            create_timer(thread, clock);
    }
}

static void disarm(host_thread *thread)
{
    for (int clock = 0; clock < CLOCK_COUNT; clock++)
        delete_timer(thread, clock);
}

void sw_threads_start(int signal_ticket, uint64_t phase, bool is_scanned)
{
    next_phases[CPU] = next_phases[WALL] = phase;
    keeps_ended = is_scanned;
    started_in = getpid();
    ticket = signal_ticket;
}

void sw_threads_set_periods(int64_t cpu_period_ns, int64_t wall_period_ns)
{
    const int64_t wanted_ns[CLOCK_COUNT] = {cpu_period_ns, wall_period_ns};
    pthread_mutex_lock(&lock);
    for (int clock = 0; clock < CLOCK_COUNT; clock++) {
        if (periods_ns[clock] == wanted_ns[clock])
            continue;
        periods_ns[clock] = wanted_ns[clock];
        for (size_t place = 0; place < known_count(); place++) {
            delete_timer(entry_at(place), clock);
            if (periods_ns[clock] && ticket)
                create_timer(entry_at(place), clock);
        }
    }
    pthread_mutex_unlock(&lock);
}

/* False if the thread has an entry, and should have a CPU timer but has not. */
static bool note_thread(pid_t id)
{
    pthread_mutex_lock(&lock);
    host_thread *thread = find_or_add(id);
    if (thread) {
        if (!*thread->name)
            sw_threads_read_file(id, "comm", thread->name, sizeof thread->name);
        thread->scans_missed = 0;
        arm(thread);
    }
    bool sampled = !thread || thread->armed[CPU] || !periods_ns[CPU];
    pthread_mutex_unlock(&lock);
    return sampled;
}

static void remove_ended(void)
{
    pthread_mutex_lock(&lock);
    size_t kept = 0;
    for (size_t place = 0; place < known_count(); place++) {
        if (entry_at(place)->scans_missed++ >= SCANS_MISSED_MAX)
            disarm(entry_at(place));
        else
            *entry_at(kept++) = *entry_at(place);
    }
    entries.size = kept * sizeof(host_thread);
    pthread_mutex_unlock(&lock);
}

sw_result sw_threads_scan(const pid_t own_ids[SW_OWN_THREAD_COUNT], size_t *count)
{
    DIR *directory = opendir("/proc/self/task");
    if (!directory)
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "cannot list the threads in /proc/self/task: %s", strerror(errno));
    pid_t caller_id = gettid();
    bool caller_is_fine = false;
    *count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        bool is_hosts = id > 0 && id != own_ids[0] && id != own_ids[1] && id != own_ids[2];
        bool is_fine = !is_hosts || note_thread(id);
        caller_is_fine = caller_is_fine || (id == caller_id && is_fine);
        *count += is_hosts;
    }
    closedir(directory);
    remove_ended();
    if (caller_is_fine)
        return SW_RESULT_OK;
    return SW_FAILURE(SW_RESULT_NO_RESOURCES,
                      "cannot create a CPU timer: see `ulimit -i`, and whether /proc belongs to this PID namespace");
}

/* The timer of a thread that has ended reads as stopped. */
static bool has_stale_timer(const host_thread *thread)
{
    struct itimerspec left;
    return thread->armed[CPU] && timer_gettime(thread->timers[CPU], &left) == 0 && !left.it_value.tv_sec &&
           !left.it_value.tv_nsec;
}

void sw_threads_renew_timers(void)
{
    for (size_t place = 0, count = 1; place < count; place++) {
        pthread_mutex_lock(&lock);
        count = known_count();
        if (place < count && has_stale_timer(entry_at(place))) {
            disarm(entry_at(place));
            arm(entry_at(place));
        }
        pthread_mutex_unlock(&lock);
    }
}

void sw_threads_read_name(pid_t id, char name[SW_THREAD_NAME_SIZE])
{
    sw_threads_read_file(id, "comm", name, SW_THREAD_NAME_SIZE);
}

void sw_threads_name(pid_t id, char name[SW_THREAD_NAME_SIZE])
{
    *name = '\0';
    sw_threads_read_name(id, name);
    pthread_mutex_lock(&lock);
    host_thread *thread = find(id);
    if (thread)
        memcpy(*name ? thread->name : name, *name ? name : thread->name, SW_THREAD_NAME_SIZE);
    pthread_mutex_unlock(&lock);
}

bool sw_threads_main_has_ended(void)
{
    /* "ID (NAME) STATE ...". The main thread stays listed, as a zombie, until the whole process ends. */
    char status[64] = "";
    sw_threads_read_file(getpid(), "stat", status, sizeof status);
    const char *name_end = strrchr(status, ')');
    return name_end && strncmp(name_end, ") Z", 3) == 0;
}

void sw_threads_stop(void)
{
    ticket = 0;
    sw_threads_set_periods(0, 0);
}

void sw_threads_free(void)
{
    sw_threads_stop();
    pthread_mutex_lock(&lock);
    sw_bytes_free(&entries);
    pthread_mutex_unlock(&lock);
}

static bool lock_for_host(void)
{
    struct timespec deadline = sw_timespec(sw_clock_read(CLOCK_REALTIME) + HOST_PATIENCE_NS);
    return ticket && pthread_mutex_timedlock(&lock, &deadline) == 0;
}

bool sw_threads_are_wanted(void)
{
    return started_in == getpid();
}

bool sw_threads_enter(void)
{
    if (lock_for_host()) {
        host_thread *thread = ticket ? find_or_add(gettid()) : NULL;
        if (thread) {
            /* What is there may be left from an ended thread with the same id. */
            disarm(thread);
            thread->scans_missed = 0;
            arm(thread);
        }
        pthread_mutex_unlock(&lock);
    }
    return ticket != 0;
}

void sw_threads_leave(void)
{
    if (!lock_for_host())
        return;
    host_thread *thread = find(gettid());
    if (thread) {
        disarm(thread);
        if (keeps_ended && sw_thread.id && known_count() < SW_THREADS_MAX / 2) {
            /* The entry stays for a while, to name the thread's records. */
            prctl(PR_GET_NAME, thread->name);
            thread->scans_missed = 0;
        } else {
            entries.size -= sizeof *thread;
            memmove(thread, thread + 1, (size_t)(entry_at(known_count()) - thread) * sizeof *thread);
        }
    }
    pthread_mutex_unlock(&lock);
}

/* If a thread may have been in the middle of moving the parent's entries, they are abandoned. Otherwise their room is
 * kept, so that the child can enter without allocating. */
void sw_threads_forget(void)
{
    static void *volatile abandoned;
    if (pthread_mutex_trylock(&lock) != 0) {
        abandoned = entries.data ? entries.data : abandoned;
        entries = (sw_bytes){0};
    }
    pthread_mutex_init(&lock, NULL);
    ticket = 0;
    periods_ns[CPU] = periods_ns[WALL] = 0;
    entries.size = 0;
}
