#include "base/shares.h"

#include <stdatomic.h>

#define NO_LIMIT ((size_t)1 << 56)

static const struct {
    unsigned parts, of;
} shares[SW_SHARES] = {
    /* What budgets are granted by (budget.h). */
    [SW_SHARE_REQUESTS] = {3, 4},          /* requests fill the account this far; the rest is the reserve */
    [SW_SHARE_REQUESTS_SQUEEZED] = {3, 8}, /* or this far, while sealing cannot get enough */
    [SW_SHARE_ONE_REQUEST] = {9, 16},      /* some is always taken, so a request that needs more can never fit */
    [SW_SHARE_HEADROOM] = {1, 8},          /* with less than this left for requests, memory is short */
    [SW_SHARE_LARGE_JOB] = {1, 32},        /* then jobs above this take turns */
    [SW_SHARE_MAINTENANCE] = {1, 8},       /* what maintenance may hold of the reserve, at no cost to requests */
    [SW_SHARE_LONE_JOB] = {3, 16},         /* and a heavy job that runs alone */
    [SW_SHARE_SMALL_JOBS] = {1, 32},       /* what that job leaves to small requests, and requests to crash reports */
    [SW_SHARE_CHEAP_JOB] = {1, 128},       /* what a light query may take of the reserve */

    [SW_SHARE_CONNECTIONS] = {3, 8},
    [SW_SHARE_UNSIZED_BODY] = {3, 8},  /* a body of unknown size grows ahead of its bytes only up to this */
    [SW_SHARE_TENANT_BODIES] = {1, 4}, /* one tenant's bodies that wait to be decoded */

    [SW_SHARE_ONE_HEAD] = {1, 16},
    [SW_SHARE_HEADS] = {1, 4},                /* past this the largest is sealed, */
    [SW_SHARE_HEADS_WHEN_SHORT] = {3, 16},    /* or past this, since connections may have used up the room */
    [SW_SHARE_HEADS_WORTH_SEALING] = {1, 64}, /* to make room for a large request */
    [SW_SHARE_STATE_PLACES] = {1, 16},        /* where on disk each baseline and capture lies */
    [SW_SHARE_IDENTITIES] = {1, 16},          /* of recent uploads; past this, repeats are looked for in chunks */
    [SW_SHARE_CLIENTS] = {1, 16},             /* the labels in one tenant's list of clients */
    [SW_SHARE_CHUNK_SYMBOLS] = {1, 16},       /* the symbols of a chunk that compaction makes */
    [SW_SHARE_ROLLUP_SUMS] = {1, 16},         /* the sums by stack of a chunk that is being written */
    [SW_SHARE_CHUNK_CACHE] = {1, 16},
    [SW_SHARE_KEPT_HEADERS] = {1, 48}, /* of that cache, for the blocks of headers that one query puts there */

    [SW_SHARE_HELPED_JOB] = {3, 8},     /* a query that holds more goes on without helper threads */
    [SW_SHARE_QUERY_STACKS] = {1, 12},  /* the merged stacks of one of its threads; past this they are packed */
    [SW_SHARE_PACKED_RUN] = {1, 64},    /* and past this from then on, or while memory is short */
    [SW_SHARE_FUNCTION_SUMS] = {1, 4},  /* of the whole fleet; past this they are added up in several rounds */
    [SW_SHARE_PATH_VERDICTS] = {1, 64}, /* which call paths count in a series; past this symbols are read again */

    [SW_SHARE_SYMBOL_CACHE] = {1, 8},
    [SW_SHARE_QUERY_SYMBOLS] = {1, 4},   /* debug files that one query keeps loaded between segments */
    [SW_SHARE_FETCHED_FILE] = {1, 4},    /* one debug file from a symbol server */
    [SW_SHARE_CRASH_WALKS] = {1, 16},    /* the stacks of minidumps that were walked again */
    [SW_SHARE_CRASH_VIEWS] = {1, 8},     /* crashes that have been added up by signature */
    [SW_SHARE_WATCH_SKETCHES] = {1, 16}, /* what saves the next pass of watching from reading uploads again */

    [SW_SHARE_FORWARD_STEP] = {1, 64}, /* its messages are in memory up to three times: made, staged and sent */
    [SW_SHARE_FORWARD_SYMBOLS] = {1, 16},
    [SW_SHARE_KAFKA_QUEUE] = {1, 8}, /* a cluster's uploads inside librdkafka */

    [SW_SHARE_DICTIONARIES] = {1, 4},      /* a gateway's, with their drafts */
    [SW_SHARE_NEW_DICTIONARIES] = {3, 16}, /* past this a service that has one drafts no new one */
    [SW_SHARE_DICTIONARY_CACHE] = {1, 8},  /* a builder's */

    [SW_SHARE_BEFORE_RECLAIM] = {1, 2},    /* past this, the chunk cache is emptied and free pages are given back */
    [SW_SHARE_UNCOUNTED] = {1, 4},         /* the most that is charged for what libraries hold (resident.h) */
    [SW_SHARE_UNCOUNTED_MARGIN] = {1, 12}, /* what they may gain between two readings */
};

static atomic_size_t limit_bytes;

void sw_memory_set_limit(size_t bytes)
{
    limit_bytes = bytes;
}

size_t sw_memory_limit(void)
{
    return atomic_load_explicit(&limit_bytes, memory_order_relaxed);
}

size_t sw_share_of(sw_memory_share share, size_t limit)
{
    return (limit ? limit : NO_LIMIT) / shares[share].of * shares[share].parts;
}

size_t sw_share_bytes(sw_memory_share share)
{
    return sw_share_of(share, sw_memory_limit());
}
