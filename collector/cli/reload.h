/* Takes up what has changed while `serve` runs: the tokens, the certificate, Kafka's login, and some options in
 * --config.
 *
 * Files are watched by what their paths lead to, so a swapped link counts, as in a secret that Kubernetes mounts. A
 * change is taken up once two looks in a row agree, so that a file is not read in the middle of being written. Each
 * source is taken whole or not at all. All calls are for one thread. */
#pragma once

#include "cli/endpoint.h"

#define SW_RELOAD_SOURCES 4

typedef struct {
    const char *paths[2]; /* NULL where there is none */
    uint64_t seen;        /* what the files were like at the last look, */
    uint64_t taken;       /* and when they were last read */
    bool is_failing;
} sw_reload_source;

typedef struct {
    const sw_invocation *first;
    sw_invocation latest; /* zeroed until the options have been read again */
    sw_endpoint *endpoint;
    sw_reload_source sources[SW_RELOAD_SOURCES];
} sw_reloader;

/* Before the endpoint is opened, so that no change falls between. */
void sw_reloader_open(sw_reloader *self, const sw_invocation *invocation, sw_endpoint *endpoint);
void sw_reloader_close(sw_reloader *self);

/* Call it about once a second. With `is_asked`, as by SIGHUP, everything is read at once. It logs and counts. */
void sw_reloader_look(sw_reloader *self, sw_collector *collector, bool is_asked);
