/* How a body reaches the collector. The uploader knows only this interface. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "base/result.h"

typedef struct {
    long status;            /* HTTP's, or 0 if no reply came */
    int64_t retry_after_ns; /* 0 if not stated */
    char detail[SW_DETAIL_SIZE];
} sw_answer;

typedef struct sw_carrier sw_carrier;

struct sw_carrier {
    /* On the upload thread. Gives up soon after *deadline_ns, which another thread may bring forward. */
    void (*send)(sw_carrier *transport, const void *body, size_t size, const _Atomic int64_t *deadline_ns,
                 sw_answer *reply);
    /* On the upload thread, if anything was sent. */
    void (*destroy)(sw_carrier *transport);
};

#ifndef SW_STATUS_NO_ANSWER
typedef sw_carrier sw_transport;
#endif
