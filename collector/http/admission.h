/* Whether a request is let in: its route, its token and origin, and its tenant's share. A refusal fails the exchange.
 * These run on the connection's thread. */
#pragma once

#include "http/exchange_state.h"

/* Once the headers have been read. A browser's preflight is answered here, and left without a route. */
void sw_admit_head(sw_exchange *self);

/* Keeps a piece of the body. */
void sw_admit_body(sw_exchange *self, sw_slice bytes);

/* Once the body is in, and so its route is certain: whether it may wait for a worker. Sets the exchange's error. */
sw_status sw_admit_to_line(sw_exchange *self);

/* Frees the body, and what was made of it. It may be called again. */
void sw_release_body(sw_exchange *self);

/* Whether a whole upload seems to inflate past the limit. It is then let into a long line: it costs little to refuse
 * for good, and would otherwise be sent again and again. */
bool sw_exchange_is_bomb(const sw_exchange *self);
