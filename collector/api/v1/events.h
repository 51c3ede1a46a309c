/* GET /v1/recordings/stream: a server-sent event for each recording that is stored from then on.
 *
 * A listener with nothing to send is a suspended connection, and costs no thread. Each has a bounded queue: one that
 * reads too slowly loses events, and is told how many. Any thread may call these. */
#pragma once

#include <microhttpd.h>

#include "http/route.h"

typedef struct sw_events sw_events;

extern const sw_route_group sw_event_routes;

/* NULL when memory runs out. */
sw_events *sw_events_create(void);
/* After the daemon has stopped. */
void sw_events_destroy(sw_events *events);

/* Queues the stream as the connection's response. On the connection's thread. */
sw_status sw_events_listen(sw_events *events, struct MHD_Connection *connection, const sw_request *request,
                           sw_error *error);

/* For a recording that is durable and no duplicate. */
void sw_events_announce(sw_events *events, const sw_recording *recording);

/* Sends each quiet listener a comment. That keeps proxies from giving up, and finds the listeners that have left. */
void sw_events_keep_alive(sw_events *events);

/* Ends every stream once its queue is sent, and refuses new ones. None is suspended after this. */
void sw_events_close(sw_events *events);

size_t sw_events_listener_count(sw_events *events);
