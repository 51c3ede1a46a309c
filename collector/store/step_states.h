/* What steps (sw_step) have saved in one partition: baselines, and the progress of captures. A zeroed table is empty.
 *
 * A new state is resident: its bytes are in memory, and the journal backs them. The next ledger moves them to a file
 * (state_files.h), and the table keeps only their place. Putting a state cannot fail, since it happens after the upload
 * that made it is durable. The partition's lock guards all of this. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/vec.h"

typedef struct sw_step_state {
    struct sw_step_state *next;
    sw_identity key; /* the step's, or for a page its capture */
    int64_t expiry_ns;
    size_t size;
    uint8_t *bytes; /* NULL unless it is resident */
    int64_t file;   /* 0 while it is resident */
    uint64_t offset;
    uint32_t position; /* among the states of its file */
    bool listed;       /* the table has it */
    bool pinned;       /* a ledger is being saved with it, so it outlives its replacement */
} sw_step_state;

typedef SW_VEC(sw_step_state *) sw_step_state_list;

typedef struct {
    sw_step_state **buckets;
    size_t bucket_count;
    size_t count;
    size_t resident_bytes;
    size_t shared_bytes; /* its part of SW_SHARE_STATE_PLACES */
    int64_t sweep_due_ns;
    /* Until then, a key that has no state may have had one that was given up for room. */
    int64_t lost_until_ns;
} sw_step_states;

/* A resident state. NULL when memory runs out. */
sw_step_state *sw_step_state_create(sw_identity key, int64_t expiry_ns, sw_slice bytes);
/* For one that no table has taken over. Accepts NULL. */
void sw_step_state_destroy(sw_step_state *state);

/* The form of a resident state in a journal record. Reading puts it in the table, and is false when memory runs out. */
void sw_step_state_write(const sw_step_state *state, sw_buffer *out);
bool sw_step_states_read(sw_step_states *states, sw_cursor *in);

/* Must have succeeded once before the first put. False when memory runs out. */
bool sw_step_states_prepare(sw_step_states *states);

/* Takes over the state, which replaces any with its key. */
void sw_step_states_put(sw_step_states *states, sw_step_state *state);

const sw_step_state *sw_step_states_find(const sw_step_states *states, sw_identity key);

/* Frees the bytes of a state that now lie in a file. */
void sw_step_states_place(sw_step_states *states, sw_step_state *state, int64_t file, uint32_t position,
                          uint64_t offset);

/* Lists every state, in an empty list, for reading without the lock. False when memory runs out. */
bool sw_step_states_pin(sw_step_states *states, sw_step_state_list *pinned);
/* Also frees the list. */
void sw_step_states_unpin(sw_step_state_list *pinned);

void sw_step_states_remove_if(sw_step_states *states, bool (*unwanted)(const sw_step_state *state, const void *context),
                              const void *context);

/* Removes those that have expired, at most once a minute. Returns whether there were any. */
bool sw_step_states_expire(sw_step_states *states, int64_t now_ns);

/* Whether it should give some up, since the tables of the whole process hold too many. */
bool sw_step_states_are_too_many(const sw_step_states *states);

void sw_step_states_free(sw_step_states *states);
