#include "connection.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "tool.h"

#define TIMEOUT_SECONDS 120

connection connection_open(const char *host, const char *port)
{
    struct addrinfo *address;
    int failure = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &address);
    if (failure)
        die("%s:%s: %s", host, port, gai_strerror(failure));
    int opened = socket(address->ai_family, SOCK_STREAM, 0);
    int on = 1;
    struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    if (opened < 0 || setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(opened, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0 ||
        setsockopt(opened, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) != 0 ||
        connect(opened, address->ai_addr, address->ai_addrlen) != 0)
        die("cannot connect to %s:%s: %s", host, port, strerror(errno));
    freeaddrinfo(address);
    return (connection){.socket = opened, .host = host, .port = port};
}

void connection_send(const connection *link, packed_upload upload, size_t number)
{
    char head[2048];
    snprintf(head, sizeof head,
             "POST %.*s HTTP/1.1\r\nHost: %.255s:%.5s\r\nContent-Type: application/octet-stream\r\n"
             "Content-Length: %zu\r\n\r\n",
             (int)upload.target.size, (const char *)upload.target.data, link->host, link->port, upload.body.size);
    struct iovec parts[] = {{head, strlen(head)}, {(void *)upload.body.data, upload.body.size}};
    struct msghdr request = {.msg_iov = parts, .msg_iovlen = SW_COUNT(parts)};
    if (sendmsg(link->socket, &request, MSG_NOSIGNAL) != (ssize_t)(parts[0].iov_len + parts[1].iov_len))
        die("upload %zu was not taken whole: %s", number, strerror(errno));
}

bool connection_await(const connection *link, size_t number)
{
    static const char length_header[] = "\r\ncontent-length:";
    char answer[16384];
    size_t size = 0;
    for (size_t wanted = sizeof answer; size < wanted;) {
        ssize_t received = recv(link->socket, answer + size, sizeof answer - 1 - size, 0);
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
    if (link->tolerates_busy && sw_slice_starts_with(sw_slice_of(answer, size), "HTTP/1.1 503"))
        return false;
    if (!sw_slice_starts_with(sw_slice_of(answer, size), "HTTP/1.1 200"))
        die("upload %zu was refused:\n%s", number, answer);
    return true;
}
