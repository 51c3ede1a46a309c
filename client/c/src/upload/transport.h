/* How a body reaches the collector. The uploader knows only this interface. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "base/result.h"

typedef struct {
    long status;            /* HTTP's, or 0 if no reply came */
    int64_t retry_after_ns; /* 0 if not stated */
    char detail[SW_DETAIL_SIZE];
} sw_reply;

typedef struct sw_transport sw_transport;

struct sw_transport {
    /* On the upload thread. Gives up soon after *deadline_ns, which another thread may bring forward. */
    void (*send)(sw_transport *transport, const void *body, size_t size, const _Atomic int64_t *deadline_ns,
                 sw_reply *reply);
    /* On the upload thread, if anything was sent. */
    void (*destroy)(sw_transport *transport);
};
