/* Budgets: whether a job gets the memory that it asks for.
 *
 * All memory in use is in one account. A job is handed a budget, which alone decides how far the job may fill that
 * account, and which counts what the job holds, on however many threads it runs. A budget's terms are fixed when it is
 * made: work that needs other terms takes another budget. The sizes are in shares.c. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/shares.h"

typedef enum {
    SW_BUDGET_REQUEST,     /* up to SW_SHARE_REQUESTS, so that the work that frees memory always has some */
    SW_BUDGET_LONE,        /* the same and SW_SHARE_LONE_JOB: for a heavy job while no other runs (worker_pool.h) */
    SW_BUDGET_RESERVE,     /* up to the limit: for work that must not wait for a lull in requests */
    SW_BUDGET_MAINTENANCE, /* the same, and what it holds takes no room from requests: sealing and compaction */
    SW_BUDGET_ESSENTIAL,   /* never refused: work on acknowledged data, and the little that it takes to reply */
} sw_budget_class;

typedef struct {
    sw_budget_class class;
    /* Optional, and false at first. While memory is short, only one of the requests that share it may be large: side
     * by side each would get half of what it needs, and all would fail after most of their work. */
    atomic_bool *turn;
    /* Its first SW_SHARE_CHEAP_JOB may come from the reserve. A query that was refused waits among the heavy ones. */
    bool is_light;
    _Atomic int64_t held_bytes; /* taken less freed; it starts at what the job was handed, such as a body */
    atomic_bool has_turn;
    atomic_bool can_never_fit; /* its last refusal was of more than one request may have, so a retry cannot succeed */
} sw_budget;

/* Charges the calling thread's allocations to the budget, and returns the one that they went to before. A job's helper
 * threads enter its budget too. A thread in none has the terms of SW_BUDGET_REQUEST. */
sw_budget *sw_budget_enter(sw_budget *budget);
sw_budget *sw_budget_entered(void);

/* Once no thread is in it. What the job leaves behind stays in the account. */
void sw_budget_close(sw_budget *budget);

/* Makes a budget with these members, for the calling thread to be in until the end of the enclosing block. */
#define SW_BUDGET_FOR_BLOCK(name, ...) \
    sw_budget name = {__VA_ARGS__};    \
    __attribute__((cleanup(sw_budget_end_block), unused)) sw_budget *name##_outer = sw_budget_enter(&name)
void sw_budget_end_block(sw_budget **outer);

/* For the allocator. `budget` may be NULL. */
bool sw_budget_grants(sw_budget *budget, size_t bytes);
void sw_budget_charge(sw_budget *budget, int64_t bytes);

size_t sw_memory_in_use(void);

/* Adds to the account, or takes from it, memory that a library allocates by itself. */
void sw_memory_count_foreign(ptrdiff_t bytes);

/* Marks memory in the account that only queries keep alive, or unmarks it. It counts towards SW_SHARE_LONE_JOB: taken
 * from the heads' room instead, it would have each seal under a long query bring on the next. */
void sw_memory_count_pinned(ptrdiff_t bytes);

/* The part of the account, at most SW_SHARE_UNCOUNTED, that no wait will free: code, stacks and the like. */
void sw_memory_set_standing(size_t bytes);
size_t sw_memory_standing(void);

/* Holds requests to SW_SHARE_REQUESTS_SQUEEZED. Each call with `true` needs one with `false`. */
void sw_memory_squeeze_requests(bool squeezed);

/* Whether requests have less than SW_SHARE_HEADROOM left. */
bool sw_memory_is_short(void);

/* How much all heads together should hold, given what they do: less while memory is short. */
size_t sw_memory_room_for_heads(size_t head_bytes);

/* Whether a large request was told to retry since the last call, and still would not fit. */
bool sw_memory_take_unmet_need(void);
