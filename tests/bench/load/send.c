/* Sends a pack over kept-alive connections, one thread each. It speaks just enough HTTP to take two system calls an
 * upload, since it shares the machine's cores with the server that it measures. */
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "commands.h"
#include "pack.h"

#define TIMEOUT_SECONDS 120

typedef struct {
    const send_plan *plan;
    pack uploads;
    struct addrinfo *address;
    pthread_barrier_t connected;
    atomic_size_t next;
    int64_t start_ns;
    int64_t start_cpu_ns;
    int64_t *due_ns;
    int64_t *latency_ns;
} send_job;

static int open_connection(const send_job *job)
{
    int connection = socket(job->address->ai_family, SOCK_STREAM, 0);
    int on = 1;
    struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    if (connection < 0 || setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0 ||
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) != 0 ||
        connect(connection, job->address->ai_addr, job->address->ai_addrlen) != 0)
        die("cannot connect to %s:%s: %s", job->plan->host, job->plan->port, strerror(errno));
    return connection;
}

static void write_request(const send_job *job, int connection, size_t number)
{
    packed_upload upload = pack_get(&job->uploads, number);
    char head[2048];
    snprintf(head, sizeof head,
             "POST %.*s HTTP/1.1\r\nHost: %.255s:%.5s\r\nContent-Type: application/octet-stream\r\n"
             "Content-Length: %zu\r\n\r\n",
             (int)upload.target.size, (const char *)upload.target.data, job->plan->host, job->plan->port,
             upload.body.size);
    struct iovec parts[] = {{head, strlen(head)}, {(void *)upload.body.data, upload.body.size}};
    struct msghdr request = {.msg_iov = parts, .msg_iovlen = SW_COUNT(parts)};
    if (sendmsg(connection, &request, MSG_NOSIGNAL) != (ssize_t)(parts[0].iov_len + parts[1].iov_len))
        die("upload %zu was not taken whole: %s", number, strerror(errno));
}

static void read_acknowledgement(int connection, size_t number)
{
    static const char length_header[] = "\r\ncontent-length:";
    char answer[16384];
    size_t size = 0;
    for (size_t wanted = sizeof answer; size < wanted;) {
        ssize_t received = recv(connection, answer + size, sizeof answer - 1 - size, 0);
        if (received <= 0)
            die("upload %zu got no whole answer: %s", number, received ? strerror(errno) : "the connection ended");
        answer[size += (size_t)received] = '\0';
        const char *head_end = strstr(answer, "\r\n\r\n");
        const char *length = strcasestr(answer, length_header);
        if (head_end && !length)
            die("upload %zu got an answer of no stated length:\n%s", number, answer);
        if (head_end)
            wanted = (size_t)(head_end + 4 - answer) + strtoul(length + strlen(length_header), NULL, 10);
    }
    if (!sw_slice_starts_with(sw_slice_of(answer, size), "HTTP/1.1 200"))
        die("upload %zu was refused:\n%s", number, answer);
}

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

static void *send_uploads(void *context)
{
    send_job *job = context;
    prctl(PR_SET_TIMERSLACK, 1UL);
    int connection = open_connection(job);
    if (pthread_barrier_wait(&job->connected) != 0) {
        job->start_ns = read_clock_ns(CLOCK_MONOTONIC);
        job->start_cpu_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    }
    pthread_barrier_wait(&job->connected);
    for (size_t number; (number = job->next++) < job->uploads.count;) {
        job->due_ns[number] = wait_until_due(job, number);
        write_request(job, connection, number);
        read_acknowledgement(connection, number);
        job->latency_ns[number] = read_clock_ns(CLOCK_MONOTONIC) - job->due_ns[number];
    }
    close(connection);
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
    int failure = getaddrinfo(plan->host, plan->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &job.address);
    if (failure)
        die("%s:%s: %s", plan->host, plan->port, gai_strerror(failure));
    size_t count = job.uploads.count;
    job.due_ns = allocate(count, sizeof *job.due_ns);
    job.latency_ns = allocate(count, sizeof *job.latency_ns);

    pthread_barrier_init(&job.connected, NULL, (unsigned)plan->connection_count);
    run_threads(plan->connection_count, send_uploads, &job);
    sw_json_put_integer(reply, "wall_ns", read_clock_ns(CLOCK_MONOTONIC) - job.start_ns);
    sw_json_put_integer(reply, "cpu_ns", read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - job.start_cpu_ns);
    put_times(reply, "due_ns", job.due_ns, count);
    put_times(reply, "latency_ns", job.latency_ns, count);

    pthread_barrier_destroy(&job.connected);
    freeaddrinfo(job.address);
    sw_free(job.due_ns);
    sw_free(job.latency_ns);
}
