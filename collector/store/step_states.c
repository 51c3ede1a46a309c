#include "store/step_states.h"

#include "base/memory.h"

sw_step_state *sw_step_state_create(sw_identity key, sw_identity capture, int64_t expiry_ns, sw_slice bytes)
{
    sw_step_state *state = sw_resize(NULL, sizeof *state + bytes.size, 1);
    if (!state)
        return NULL;
    *state = (sw_step_state){.key = key, .capture = capture, .expiry_ns = expiry_ns, .size = bytes.size};
    if (bytes.size)
        memcpy(state->bytes, bytes.data, bytes.size);
    return state;
}

void sw_step_state_write(const sw_step_state *state, sw_buffer *out)
{
    const uint64_t words[] = {state->key.high, state->key.low, state->capture.high, state->capture.low,
                              (uint64_t)state->expiry_ns};
    for (size_t i = 0; i < SW_COUNT(words); i++)
        sw_buffer_put_fixed64(out, words[i]);
    sw_buffer_put_sized(out, sw_slice_of(state->bytes, state->size));
}

sw_step_state *sw_step_state_read(sw_cursor *in)
{
    uint64_t words[5];
    for (size_t i = 0; i < SW_COUNT(words); i++)
        words[i] = sw_cursor_fixed64(in);
    return sw_step_state_create((sw_identity){words[0], words[1]}, (sw_identity){words[2], words[3]}, (int64_t)words[4],
                                sw_cursor_sized(in));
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
    if (states->count < states->bucket_count)
        return true;
    sw_step_states grown = {.bucket_count = states->count * 2 + 16, .count = states->count};
    grown.buckets = sw_alloc(grown.bucket_count, sizeof(sw_step_state *));
    if (!grown.buckets)
        return false;
    for (size_t i = 0; i < states->bucket_count; i++) {
        while (states->buckets[i]) {
            sw_step_state *state = states->buckets[i];
            states->buckets[i] = state->next;
            state->next = *bucket_of(&grown, state->key);
            *bucket_of(&grown, state->key) = state;
        }
    }
    sw_free((void *)states->buckets);
    *states = grown;
    return true;
}

void sw_step_states_put(sw_step_states *states, sw_step_state *state)
{
    sw_step_state **link = link_of(states, state->key);
    state->next = *link ? (*link)->next : NULL;
    states->count += *link == NULL;
    sw_free(*link);
    *link = state;
}

const sw_step_state *sw_step_states_find(const sw_step_states *states, sw_identity key)
{
    return states->count ? *link_of(states, key) : NULL;
}

const sw_step_state *sw_step_states_next(const sw_step_states *states, const sw_step_state *state)
{
    if (state && state->next)
        return state->next;
    size_t bucket = state ? (size_t)(bucket_of(states, state->key) - states->buckets) + 1 : 0;
    while (bucket < states->bucket_count && !states->buckets[bucket])
        bucket++;
    return bucket < states->bucket_count ? states->buckets[bucket] : NULL;
}

void sw_step_states_remove_if(sw_step_states *states, bool (*unwanted)(const sw_step_state *state, const void *context),
                              const void *context)
{
    for (size_t i = 0; i < states->bucket_count; i++) {
        for (sw_step_state **link = &states->buckets[i]; *link;) {
            sw_step_state *state = *link;
            if (!unwanted || unwanted(state, context)) {
                *link = state->next;
                states->count--;
                sw_free(state);
            } else {
                link = &state->next;
            }
        }
    }
}

void sw_step_states_free(sw_step_states *states)
{
    sw_step_states_remove_if(states, NULL, NULL);
    sw_free((void *)states->buckets);
    *states = (sw_step_states){0};
}
