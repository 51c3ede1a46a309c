/* The listening socket. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

typedef struct {
    int socket;
    bool is_loopback;
    char address[80]; /* HOST:PORT as it was bound, so with the real port in place of 0 */
} sw_listener;

/* `address` is HOST:PORT, [IPV6]:PORT, or :PORT for every IPv4 interface. */
sw_status sw_listener_open(const char *address, sw_listener *listener, sw_error *error);
