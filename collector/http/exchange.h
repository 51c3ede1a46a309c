/* One request and its reply, as a transport drives them on the connection's thread: it begins the exchange once the
 * head is in, and gives it each piece of the body. It advances it at the body's end and after each resume, until a
 * reply has been sent. On false, it drops the request. Whatever happens, it ends the exchange. */
#pragma once

#include "http/transport.h"

typedef struct sw_server sw_server;
typedef struct sw_exchange sw_exchange;

/* `path` is as it was sent, without its query. The reply may be sent at once, and `*exchange` may then be NULL. */
bool sw_exchange_begin(sw_server *server, sw_channel *channel, const char *method, const char *path,
                       sw_exchange **exchange);
/* Over HTTP/2 this too may send the reply. */
bool sw_exchange_take_body(sw_exchange *self, sw_slice bytes);
bool sw_exchange_advance(sw_exchange *self);

/* It may be NULL. */
void sw_exchange_end(sw_exchange *self);
