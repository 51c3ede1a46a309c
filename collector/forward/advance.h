/* One bounded step of a partition's cursor: the next uploads of one segment, made into messages.
 *
 * A step that needs too much memory, or gives too many bytes, is tried again over half the uploads; and a single upload
 * over half the time, down to one window. So no backlog and no recording is too large to get through.
 *
 * Damage is reported and passed over, but a failed read holds the cursor back. */
#pragma once

#include "forward/epochs.h"
#include "forward/messages.h"

typedef struct {
    sw_window_rules windows;
    sw_message_rules messages;
    sw_epochs epochs;         /* a step stays within one */
    sw_symbol_store *symbols; /* names the addresses in stacks; or NULL */
    sw_crash_walks *walks;
    sw_source *source; /* of the crash groups' records */
    size_t bytes_max;  /* of a step's messages, unless they are those of one upload in one window */
} sw_advance_rules;

/* How much a step takes on. Keep it from one step of a partition to the next; zeroed, it is the most. */
typedef struct {
    int64_t uploads;
    int64_t windows; /* 0 for all; otherwise `uploads` is 1 */
} sw_reach;

typedef struct {
    sw_outbox_cursor cursor;
    sw_buffer messages;
    int64_t missed;  /* uploads that the cursor has passed, and that are not wholly in the messages */
    sw_error damage; /* why, unless they are simply no longer stored; otherwise empty */
} sw_advance;

/* The snapshot must have uploads past the cursor. The caller frees the messages, which are empty on failure. */
sw_status sw_advance_cursor(const sw_advance_rules *rules, const sw_snapshot *partition, sw_outbox_cursor from,
                            sw_reach *reach, sw_advance *advance, sw_error *error);
