/* One connection's HTTP/2, by nghttp2: bytes in and bytes out, with no socket. All its calls are for one thread.
 *
 * A body goes straight to its exchange, where the budgets apply, so flow control never holds a sender back. */
#pragma once

#include "base/buffer.h"
#include "http/transport_options.h"

#define SW_HTTP2_STREAMS_MAX 100

typedef struct sw_http2_session sw_http2_session;

/* Called on any thread. It must set the flag, and see to it that sw_http2_session_resume is called; and the session
 * must not be destroyed between the two. */
typedef void sw_http2_waker(void *context, atomic_bool *flag);

/* It only passes `socket` on to its channels. NULL when memory runs out. */
sw_http2_session *sw_http2_session_create(const sw_transport_options *options, int socket, sw_http2_waker *wake,
                                          void *context);

void sw_http2_session_receive(sw_http2_session *session, sw_slice bytes);

/* Appends what is to be sent, until there is no more or `out` has `enough` bytes. */
void sw_http2_session_produce(sw_http2_session *session, sw_buffer *out, size_t enough);

/* Goes on with the requests that were resumed. */
void sw_http2_session_resume(sw_http2_session *session);

/* Resets streams that are past their deadlines, and says GOAWAY if it is idle or the server is stopping. */
void sw_http2_session_sweep(sw_http2_session *session, int64_t now_ns);

/* Says GOAWAY: the open streams are the last. */
void sw_http2_session_go_away(sw_http2_session *session);

/* Whether nothing more will be taken or produced. */
bool sw_http2_session_is_over(sw_http2_session *session);

/* Ends every request that is not suspended, and returns whether none is left. The others end as they are resumed. */
bool sw_http2_session_close(sw_http2_session *session);

/* Once closing has left no request. It may be NULL. */
void sw_http2_session_destroy(sw_http2_session *session);
