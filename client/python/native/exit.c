/* Reports the CPU that the interpreter uses to shut down, which it does after the last batch.
 *
 * No Python can run by then, so _profiler.py leaves a whole HTTP request here, with a gap for the one number. It is
 * sent once, and each step has a short timeout: losing it is better than holding up the exit. */
#include "native.h"

#include <netdb.h>
#include <sys/socket.h>

enum {
    GAP_BYTES = 9,
    STEP_MICROSECONDS_MAX = 500000,
    REPLY_BYTES_MAX = 4096
};

static struct {
    pid_t process_id; /* 0 while there is nothing to send */
    struct sockaddr_storage address;
    socklen_t address_size;
    sw_buffer request;
    size_t gap_at;
    int64_t counted_ns;
} report;

/* As a varint that is padded to the gap's size. */
static void fill_gap(uint64_t value)
{
    for (size_t at = 0; at < GAP_BYTES; at++, value >>= 7)
        report.request.data[report.gap_at + at] = (char)((value & 127) | (at + 1 < GAP_BYTES ? 128 : 0));
}

static void send_report(void)
{
    int peer = report.process_id == getpid() ? socket(report.address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    report.process_id = 0;
    if (peer < 0)
        return;
    struct timeval timeout = {0, STEP_MICROSECONDS_MAX};
    if (setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
        setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        connect(peer, (const struct sockaddr *)&report.address, report.address_size) == 0) {
        /* Values are stored doubled, with the sign in the lowest bit. */
        fill_gap(2 * (uint64_t)(sw_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - report.counted_ns));
        char reply[REPLY_BYTES_MAX];
        if (send(peer, report.request.data, report.request.size, MSG_NOSIGNAL) == (ssize_t)report.request.size)
            (void)recv(peer, reply, sizeof reply, MSG_WAITALL);
    }
    close(peer);
}

void sw_exit_cancel(void)
{
    report.process_id = 0;
}

PyObject *sw_exit_prepare(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *host;
    const char *port;
    const char *request;
    Py_ssize_t size;
    Py_ssize_t gap_at;
    long long counted_ns;
    if (!PyArg_ParseTuple(arguments, "ssy#nL", &host, &port, &request, &size, &gap_at, &counted_ns))
        return NULL;
    if (gap_at < 0 || gap_at > size - GAP_BYTES)
        return PyErr_Format(PyExc_ValueError, "the gap lies outside the request");
    const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    if (getaddrinfo(host, port, &numeric, &found) != 0)
        Py_RETURN_NONE;
    memcpy(&report.address, found->ai_addr, found->ai_addrlen);
    report.address_size = found->ai_addrlen;
    freeaddrinfo(found);
    report.gap_at = (size_t)gap_at;
    report.counted_ns = counted_ns;
    report.request.size = 0;
    bool is_ready = sw_buffer_add(&report.request, request, (size_t)size, SIZE_MAX) && Py_AtExit(send_report) == 0;
    report.process_id = is_ready ? getpid() : 0;
    Py_RETURN_NONE;
}
