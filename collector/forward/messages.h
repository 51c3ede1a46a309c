/* Turns the windows of one step into encoded messages, each within the broker's limit on size.
 *
 * An id is a hash of all the step's messages, followed by one of its own. So a step that is taken again with the same
 * result, as by a restored backup, has the same ids; and one with any other result has none of them. */
#pragma once

#include "forward/outbox.h"
#include "forward/windows.h"

typedef struct {
    bool protobuf;
    size_t top_functions;
    /* Of a key and value. A profile's functions are folded into `other` until it fits, and another kind's lists are
     * spread over several messages. What still does not fit is written as it is, for the sender to set aside. */
    size_t bytes_max;
} sw_message_rules;

typedef struct {
    const sw_snapshot *partition;
    uint64_t epoch; /* of its uploads */
    sw_outbox_cursor from;
    sw_outbox_cursor until;
    int64_t missed; /* uploads that are not wholly in the windows */
    bool damaged;
} sw_forward_step;

/* Fills an empty buffer as sw_outbox_message_put does, using up the windows' statistics. `symbols` are those of their
 * stacks. SW_ERR_LIMIT once `out` holds more than `out_bytes_max`. */
sw_status sw_messages_write(const sw_message_rules *rules, const sw_forward_step *step, const sw_symbols *symbols,
                            sw_windows *windows, size_t out_bytes_max, sw_buffer *out, sw_error *error);
