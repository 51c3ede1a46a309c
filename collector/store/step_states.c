#include "store/step_states.h"

#include "base/clock.h"
#include "base/fair_share.h"
#include "base/memory.h"

/* With its buckets, and the allocator's header. */
#define PLACE_BYTES (sizeof(sw_step_state) + 32)

static sw_fair_share places;

sw_step_state *sw_step_state_create(sw_identity key, int64_t expiry_ns, sw_slice bytes)
{
    sw_step_state *state = sw_alloc(1, sizeof *state);
    uint8_t *copy = state ? sw_resize(NULL, bytes.size + 1, 1) : NULL;
    if (!copy) {
        sw_free(state);
        return NULL;
    }
    *state = (sw_step_state){.key = key, .expiry_ns = expiry_ns, .size = bytes.size, .bytes = copy};
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    return state;
}

void sw_step_state_destroy(sw_step_state *state)
{
    if (state)
        sw_free(state->bytes);
    sw_free(state);
}

void sw_step_state_write(const sw_step_state *state, sw_buffer *out)
{
    const uint64_t words[] = {state->key.high, state->key.low, 0, 0, (uint64_t)state->expiry_ns};
    for (size_t i = 0; i < SW_COUNT(words); i++)
        sw_buffer_put_fixed64(out, words[i]);
    sw_buffer_put_sized(out, sw_slice_of(state->bytes, state->size));
}

bool sw_step_states_read(sw_step_states *states, sw_cursor *in)
{
    uint64_t words[5];
    for (size_t i = 0; i < SW_COUNT(words); i++)
        words[i] = sw_cursor_fixed64(in);
    sw_identity capture = {words[2], words[3]}; /* version 1 has it beside a page's key */
    sw_identity key = sw_identity_is_set(capture) ? capture : (sw_identity){words[0], words[1]};
    sw_step_state *state =
        sw_step_states_prepare(states) ? sw_step_state_create(key, (int64_t)words[4], sw_cursor_sized(in)) : NULL;
    if (state)
        sw_step_states_put(states, state);
    return state != NULL;
}

static sw_step_state **bucket_of(const sw_step_states *states, sw_identity key)
{
    return &states->buckets[sw_hash_pair(key.high, key.low) % states->bucket_count];
}

/* The link that holds the key's state, or the NULL that ends its bucket. */
static sw_step_state **link_of(const sw_step_states *states, sw_identity key)
{
    sw_step_state **link = bucket_of(states, key);
    while (*link && !sw_identity_equal((*link)->key, key))
        link = &(*link)->next;
    return link;
}

bool sw_step_states_prepare(sw_step_states *states)
{
    if (states->count < states->bucket_count && states->bucket_count <= states->count * 8 + 16)
        return true;
    sw_step_states resized = *states;
    resized.bucket_count = states->count * 2 + 16;
    resized.buckets = sw_alloc(resized.bucket_count, sizeof(sw_step_state *));
    if (!resized.buckets)
        return false;
    for (size_t i = 0; i < states->bucket_count; i++) {
        while (states->buckets[i]) {
            sw_step_state *state = states->buckets[i];
            states->buckets[i] = state->next;
            state->next = *bucket_of(&resized, state->key);
            *bucket_of(&resized, state->key) = state;
        }
    }
    sw_free((void *)states->buckets);
    *states = resized;
    return true;
}

static void unlink_state(sw_step_states *states, sw_step_state **link)
{
    sw_step_state *state = *link;
    *link = state->next;
    states->count--;
    states->resident_bytes -= state->bytes ? state->size : 0;
    state->listed = false;
    if (!state->pinned)
        sw_step_state_destroy(state);
}

void sw_step_states_put(sw_step_states *states, sw_step_state *state)
{
    sw_step_state **link = link_of(states, state->key);
    if (*link)
        unlink_state(states, link);
    state->next = *link;
    state->listed = true;
    *link = state;
    states->count++;
    states->resident_bytes += state->bytes ? state->size : 0;
    states->sweep_due_ns = SW_MIN(states->sweep_due_ns, state->expiry_ns);
    sw_fair_share_hold(&places, &states->shared_bytes, states->count * PLACE_BYTES);
}

const sw_step_state *sw_step_states_find(const sw_step_states *states, sw_identity key)
{
    return states->count ? *link_of(states, key) : NULL;
}

void sw_step_states_place(sw_step_states *states, sw_step_state *state, int64_t file, uint32_t position,
                          uint64_t offset)
{
    states->resident_bytes -= state->listed && state->bytes ? state->size : 0;
    sw_free(state->bytes);
    state->bytes = NULL;
    state->file = file;
    state->position = position;
    state->offset = offset;
}

bool sw_step_states_pin(sw_step_states *states, sw_step_state_list *pinned)
{
    if (!SW_VEC_RESERVE(pinned, states->count))
        return false;
    for (size_t i = 0; i < states->bucket_count; i++) {
        for (sw_step_state *state = states->buckets[i]; state; state = state->next) {
            state->pinned = true;
            pinned->items[pinned->count++] = state;
        }
    }
    return true;
}

void sw_step_states_unpin(sw_step_state_list *pinned)
{
    for (size_t i = 0; i < pinned->count; i++) {
        pinned->items[i]->pinned = false;
        if (!pinned->items[i]->listed)
            sw_step_state_destroy(pinned->items[i]);
    }
    SW_VEC_FREE(pinned);
}

void sw_step_states_remove_if(sw_step_states *states, bool (*unwanted)(const sw_step_state *state, const void *context),
                              const void *context)
{
    states->sweep_due_ns = INT64_MAX;
    for (size_t i = 0; i < states->bucket_count; i++) {
        for (sw_step_state **link = &states->buckets[i]; *link;) {
            if (!unwanted || unwanted(*link, context)) {
                unlink_state(states, link);
            } else {
                states->sweep_due_ns = SW_MIN(states->sweep_due_ns, (*link)->expiry_ns);
                link = &(*link)->next;
            }
        }
    }
    sw_fair_share_hold(&places, &states->shared_bytes, states->count * PLACE_BYTES);
}

static bool has_expired(const sw_step_state *state, const void *now_ns)
{
    return state->expiry_ns <= *(const int64_t *)now_ns;
}

bool sw_step_states_expire(sw_step_states *states, int64_t now_ns)
{
    size_t count = states->count;
    if (now_ns < states->sweep_due_ns)
        return false;
    sw_step_states_remove_if(states, has_expired, &now_ns);
    states->sweep_due_ns = SW_MAX(states->sweep_due_ns, now_ns + SW_MINUTE);
    return states->count < count;
}

bool sw_step_states_are_too_many(const sw_step_states *states)
{
    return sw_fair_share_is_exceeded(&places, SW_SHARE_STATE_PLACES, states->shared_bytes);
}

void sw_step_states_free(sw_step_states *states)
{
    sw_step_states_remove_if(states, NULL, NULL);
    sw_free((void *)states->buckets);
    *states = (sw_step_states){0};
}
