/* GET /v1/recordings/stream: a server-sent event for each recording that is stored from then on.
 *
 * A listener with nothing to send is a suspended channel, and costs no thread. Each has a bounded queue: one that
 * reads too slowly loses events, and is told how many. Any thread may call these. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "http/route.h"

/* It has no listeners when it is zeroed but for PTHREAD_MUTEX_INITIALIZER. */
typedef struct {
    pthread_mutex_t lock; /* over the list, and all of each listener */
    LIST_HEAD(, sw_event_listener) listeners;
    atomic_size_t count;
    bool closed;
} sw_events;

extern const sw_route_group sw_event_routes;

/* The `announce` of sw_ingest, with the events as its context. */
void sw_events_announce(void *context, const sw_recording *recording);

/* Sends each quiet listener a comment. That keeps proxies from giving up, and finds the listeners that have left. */
void sw_events_keep_alive(sw_events *events);

/* Ends every stream once its queue is sent, and refuses new ones. None is suspended after this. */
void sw_events_close(sw_events *events);
