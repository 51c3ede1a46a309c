#include "http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/quantity.h"

static sw_status resolve(const char *address, struct addrinfo **found, sw_error *error)
{
    const char *colon = strrchr(address, ':');
    int64_t port = 0;
    if (!colon || sw_parse_integer(sw_text(colon + 1), 0, UINT16_MAX, &port, error) != SW_OK)
        return SW_FAIL(error, SW_ERR_MALFORMED, "\"%s\" is not HOST:PORT, such as 127.0.0.1:4040", address);

    char host[NI_MAXHOST];
    bool bracketed = address[0] == '[' && colon[-1] == ']';
    snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * bracketed, address + bracketed);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int code = getaddrinfo(host[0] ? host : "0.0.0.0", colon + 1, &hints, found);
    return code ? SW_FAIL(error, SW_ERR_IO, "cannot listen on %s: %s", address, gai_strerror(code)) : SW_OK;
}

/* Returns 0 or an errno value. */
static int listen_at(const struct addrinfo *address, sw_listener *listener)
{
    int opened = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (opened < 0)
        return errno;
    const int on = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    if (setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(opened, address->ai_addr, address->ai_addrlen) != 0 || listen(opened, SOMAXCONN) != 0 ||
        getsockname(opened, (struct sockaddr *)&bound, &size) != 0) {
        int code = errno;
        close(opened);
        return code;
    }

    char host[64] = "";
    char port[8] = "";
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_ipv6 = address->ai_family == AF_INET6;
    snprintf(listener->address, sizeof listener->address, "%s%s%s:%s", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
             port);
    listener->is_loopback = is_ipv6 ? strcmp(host, "::1") == 0 : strncmp(host, "127.", 4) == 0;
    listener->socket = opened;
    return 0;
}

sw_status sw_listener_open(const char *address, sw_listener *listener, sw_error *error)
{
    struct addrinfo *found = NULL;
    SW_TRY(resolve(address, &found, error));
    /* Of a name's addresses, IPv4's is the one that every client can reach. */
    const struct addrinfo *chosen = found;
    while (chosen && chosen->ai_family != AF_INET)
        chosen = chosen->ai_next;
    int code = found ? listen_at(chosen ? chosen : found, listener) : EADDRNOTAVAIL;
    freeaddrinfo(found);
    if (code)
        return SW_FAIL(error, SW_ERR_IO, "cannot listen on %s: %s; choose another address with --listen", address,
                       strerror(code));
    return SW_OK;
}
