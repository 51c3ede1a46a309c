/* One thread's requests to a source of targets, and its pauses, all of which another thread can end. It follows no
 * redirect, and uses no proxy. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/status.h"

/* Of a file, a reply, or one event of a watch. */
#define SW_DISCOVERY_BYTES_MAX ((size_t)32 << 20)

typedef struct {
    /* Each may be NULL. The token is read for each request, since it rotates. */
    const char *token_file;
    const char *ca_file;

    atomic_bool stopping;
    void *transfers;
} sw_requester;

typedef struct {
    const char *url; /* NULL if memory ran out */
    int64_t timeout_ns;
    /* If set, it is called as a reply of 200 arrives, and removes from `body` what it has used. */
    sw_status (*consume)(void *context, sw_buffer *body, sw_error *error);
    void *context;

    sw_buffer body; /* the caller frees it */
    long code;      /* 0 if there was no reply */
} sw_discovery_request;

bool sw_requester_open(sw_requester *requester);
void sw_requester_close(sw_requester *requester);

/* Any reply but 200 is a failure. The error holds no credential. */
sw_status sw_requester_get(sw_requester *requester, sw_discovery_request *request, sw_error *error);
void sw_requester_sleep(sw_requester *requester, int64_t duration_ns);

/* Ends the present request or pause, and all later ones. */
void sw_requester_interrupt(sw_requester *requester);

/* Appends a regular file of up to SW_DISCOVERY_BYTES_MAX. */
sw_status sw_discovery_read_file(const char *path, sw_buffer *out, sw_error *error);
