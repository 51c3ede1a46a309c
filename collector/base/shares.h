/* How --max-memory is divided. A share is a ceiling and not a reservation, so together they exceed the whole. */
#pragma once

#include <stddef.h>

/* shares.c gives the size and the meaning of each. */
typedef enum {
    SW_SHARE_REQUESTS,
    SW_SHARE_REQUESTS_SQUEEZED,
    SW_SHARE_ONE_REQUEST,
    SW_SHARE_HEADROOM,
    SW_SHARE_LARGE_JOB,
    SW_SHARE_MAINTENANCE,
    SW_SHARE_LONE_JOB,
    SW_SHARE_SMALL_JOBS,
    SW_SHARE_CHEAP_JOB,
    SW_SHARE_CONNECTIONS,
    SW_SHARE_UNSIZED_BODY,
    SW_SHARE_TENANT_BODIES,
    SW_SHARE_ONE_HEAD,
    SW_SHARE_HEADS,
    SW_SHARE_HEADS_WHEN_SHORT,
    SW_SHARE_HEADS_WORTH_SEALING,
    SW_SHARE_STATE_PLACES,
    SW_SHARE_IDENTITIES,
    SW_SHARE_CLIENTS,
    SW_SHARE_CHUNK_SYMBOLS,
    SW_SHARE_ROLLUP_SUMS,
    SW_SHARE_CHUNK_CACHE,
    SW_SHARE_KEPT_HEADERS,
    SW_SHARE_HELPED_JOB,
    SW_SHARE_QUERY_STACKS,
    SW_SHARE_PACKED_RUN,
    SW_SHARE_FUNCTION_SUMS,
    SW_SHARE_PATH_VERDICTS,
    SW_SHARE_SYMBOL_CACHE,
    SW_SHARE_QUERY_SYMBOLS,
    SW_SHARE_FETCHED_FILE,
    SW_SHARE_CRASH_WALKS,
    SW_SHARE_CRASH_VIEWS,
    SW_SHARE_WATCH_SKETCHES,
    SW_SHARE_FORWARD_STEP,
    SW_SHARE_FORWARD_SYMBOLS,
    SW_SHARE_KAFKA_QUEUE,
    SW_SHARE_DICTIONARIES,
    SW_SHARE_NEW_DICTIONARIES,
    SW_SHARE_DICTIONARY_CACHE,
    SW_SHARE_BEFORE_RECLAIM,
    SW_SHARE_UNCOUNTED,
    SW_SHARE_UNCOUNTED_MARGIN,
    SW_SHARES,
} sw_memory_share;

/* 0, the default, means no limit. */
void sw_memory_set_limit(size_t bytes);
size_t sw_memory_limit(void);

/* Its bytes. Without a limit, more than any machine has, though adding a few shares does not overflow. */
size_t sw_share_bytes(sw_memory_share share);

/* The same under another limit. */
size_t sw_share_of(sw_memory_share share, size_t limit);
