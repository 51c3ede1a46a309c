/* What the metrics and the log are told of each request. */
#pragma once

#include "http/exchange_state.h"

/* Once its reply is queued. */
void sw_exchange_note_reply(sw_exchange *self, int64_t now_ns);

void sw_exchange_note_end(const sw_exchange *self);
