/* How full the port is. All transports share the one limit on connections. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/clock.h"

/* In a crowd, a connection that has had no request for so long is closed. */
#define SW_CROWDED_IDLE_TIMEOUT (2 * SW_SECOND)

typedef struct {
    size_t count_max;
    size_t bytes_each;         /* what libraries allocate for a connection, which is counted against --max-memory */
    atomic_size_t connections; /* from their acceptance, whichever transport has them, if any yet */
    atomic_size_t streams;     /* of HTTP/2, but for one in each connection. Each takes the place of a connection */

    atomic_size_t timed_out; /* connections and streams that were too slow */
    atomic_size_t floods;    /* connections that were closed for frames that ask for nothing */
} sw_occupancy;

static inline bool sw_occupancy_is_full(const sw_occupancy *occupancy)
{
    return occupancy->connections + occupancy->streams >= occupancy->count_max;
}

/* Near the limit, nothing is kept open for a next request, so that newcomers get in. */
static inline bool sw_occupancy_is_crowded(const sw_occupancy *occupancy)
{
    return occupancy->connections + occupancy->streams > occupancy->count_max - occupancy->count_max / 16;
}
