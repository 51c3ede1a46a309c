/* Sends a pack over kept-alive connections, one thread each. */
#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "commands.h"
#include "connection.h"

#define RETRY_PAUSE_NS (500 * SW_MILLISECOND)
#define TRIES_MAX 1000

typedef struct {
    const send_plan *plan;
    pack uploads;
    pthread_barrier_t connected;
    atomic_size_t next;
    atomic_size_t refusals;
    int64_t start_ns;
    int64_t start_cpu_ns;
    int64_t *due_ns;
    int64_t *latency_ns;
} send_job;

static int64_t wait_until_due(const send_job *job, size_t number)
{
    if (job->plan->rate == 0)
        return read_clock_ns(CLOCK_MONOTONIC);
    int64_t due_ns = job->start_ns + (int64_t)(number + 1) * SW_SECOND / (int64_t)job->plan->rate;
    struct timespec due = {.tv_sec = due_ns / SW_SECOND, .tv_nsec = due_ns % SW_SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR)
        continue;
    return due_ns;
}

static void deliver(send_job *job, connection *link, size_t number)
{
    for (int tries = 1;; tries++) {
        link->tolerates_busy = job->plan->insists && tries < TRIES_MAX;
        connection_send(link, pack_get(&job->uploads, number), number);
        if (connection_await(link, number))
            return;
        job->refusals++;
        close(link->socket);
        nanosleep(&(struct timespec){.tv_nsec = RETRY_PAUSE_NS}, NULL);
        *link = connection_open(link->host, link->port);
    }
}

static void *send_uploads(void *context)
{
    send_job *job = context;
    prctl(PR_SET_TIMERSLACK, 1UL);
    connection link = connection_open(job->plan->host, job->plan->port);
    if (pthread_barrier_wait(&job->connected) != 0) {
        job->start_ns = read_clock_ns(CLOCK_MONOTONIC);
        job->start_cpu_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    }
    pthread_barrier_wait(&job->connected);
    for (size_t number; (number = job->next++) < job->uploads.count;) {
        job->due_ns[number] = wait_until_due(job, number);
        deliver(job, &link, number);
        job->latency_ns[number] = read_clock_ns(CLOCK_MONOTONIC) - job->due_ns[number];
    }
    close(link.socket);
    return NULL;
}

static void put_times(sw_json_writer *reply, const char *name, const int64_t *times_ns, size_t count)
{
    sw_json_open_array(reply, name);
    for (size_t i = 0; i < count; i++)
        sw_json_put_integer(reply, NULL, times_ns[i]);
    sw_json_close_array(reply);
}

void send_load(const send_plan *plan, sw_json_writer *reply)
{
    send_job job = {.plan = plan};
    pack_open(&job.uploads, plan->pack_path);
    size_t count = job.uploads.count;
    job.due_ns = allocate(count, sizeof *job.due_ns);
    job.latency_ns = allocate(count, sizeof *job.latency_ns);

    pthread_barrier_init(&job.connected, NULL, (unsigned)plan->connection_count);
    run_threads(plan->connection_count, send_uploads, &job);
    sw_json_put_integer(reply, "wall_ns", read_clock_ns(CLOCK_MONOTONIC) - job.start_ns);
    sw_json_put_integer(reply, "cpu_ns", read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - job.start_cpu_ns);
    sw_json_put_integer(reply, "refusals", job.refusals);
    put_times(reply, "due_ns", job.due_ns, count);
    put_times(reply, "latency_ns", job.latency_ns, count);

    pthread_barrier_destroy(&job.connected);
    sw_free(job.due_ns);
    sw_free(job.latency_ns);
}
