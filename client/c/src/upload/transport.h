/* How a body reaches the collector: by HTTP, or by the application's own sw_transport. */
#pragma once

#include <stdatomic.h>

#include "base/result.h"

#define SW_REQUEST_TIMEOUT_MS 30000

typedef struct sw_carrier sw_carrier;

struct sw_carrier {
    /* On the upload thread. Gives up soon after *deadline_ns, which another thread may bring forward. */
    void (*send)(sw_carrier *carrier, const sw_request *request, const _Atomic int64_t *deadline_ns, sw_reply *reply);
    /* On the upload thread, if it ever ran. */
    void (*destroy)(sw_carrier *carrier);
};

/* Copies `transport`. It cannot be interrupted, so it learns of a deadline only through each request's timeout. */
sw_result sw_carrier_adapt(const sw_transport *transport, sw_carrier **carrier);
