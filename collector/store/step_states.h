/* What steps (sw_step) have saved in one partition: baselines, and the progress of captures. A zeroed table is empty.
 * Putting a state cannot fail, since it happens after the upload that made it is durable. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/hash.h"

typedef struct sw_step_state {
    struct sw_step_state *next;
    sw_identity key;
    sw_identity capture; /* of the upload that saved it: deleting that capture forgets the state */
    int64_t expiry_ns;
    size_t size;
    uint8_t bytes[];
} sw_step_state;

typedef struct {
    sw_step_state **buckets;
    size_t bucket_count;
    size_t count;
} sw_step_states;

/* Free it with sw_free. NULL when memory runs out. */
sw_step_state *sw_step_state_create(sw_identity key, sw_identity capture, int64_t expiry_ns, sw_slice bytes);
void sw_step_state_write(const sw_step_state *state, sw_buffer *out);
sw_step_state *sw_step_state_read(sw_cursor *in);

/* Must have succeeded once before the first put. False when memory runs out. */
bool sw_step_states_prepare(sw_step_states *states);

/* Takes over the state, which replaces any with its key. */
void sw_step_states_put(sw_step_states *states, sw_step_state *state);

const sw_step_state *sw_step_states_find(const sw_step_states *states, sw_identity key);

/* The one after `state`, or the first after NULL; NULL at the end. */
const sw_step_state *sw_step_states_next(const sw_step_states *states, const sw_step_state *state);

void sw_step_states_remove_if(sw_step_states *states, bool (*unwanted)(const sw_step_state *state, const void *context),
                              const void *context);

void sw_step_states_free(sw_step_states *states);
