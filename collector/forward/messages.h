/* Turns windows into encoded messages, each with a new id and within the broker's limit on size. */
#pragma once

#include "forward/windows.h"

typedef struct {
    bool protobuf;
    size_t top_functions;
    /* Of a key and value. A profile's functions are folded into `other` until it fits, and another kind's lists are
     * spread over several messages. What still does not fit is written as it is, for the sender to set aside. */
    size_t bytes_max;
} sw_message_rules;

/* Appends the messages as sw_outbox_message_put does, using up the windows' statistics. `symbols` are those of their
 * stacks. SW_ERR_LIMIT once `out` holds more than `out_bytes_max`. */
sw_status sw_messages_write(const sw_message_rules *rules, const sw_snapshot *partition, const sw_symbols *symbols,
                            sw_windows *windows, size_t out_bytes_max, sw_buffer *out, sw_error *error);
