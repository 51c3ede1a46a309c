/* What the counters and the log are told of each request. */
#pragma once

#include "http/exchange.h"
#include "http/reply.h"

typedef enum {
    SW_OUTCOME_STORED,
    SW_OUTCOME_DUPLICATE,
    SW_OUTCOME_REFUSED,   /* 4xx: sending it again cannot help */
    SW_OUTCOME_TRY_AGAIN, /* 429 and 5xx */
    SW_OUTCOME_ABANDONED, /* the connection ended before the reply */
    SW_OUTCOMES,
} sw_outcome;

#define SW_LATENCY_BUCKETS 12

extern const int64_t sw_latency_bounds_us[SW_LATENCY_BUCKETS - 1];

typedef struct {
    atomic_uint_least64_t counts[SW_LATENCY_BUCKETS]; /* the last has no upper bound */
    atomic_uint_least64_t total_ns;
} sw_latencies;

/* Zeroed at first. */
typedef struct {
    atomic_uint_least64_t uploads[SW_OUTCOMES];
    atomic_uint_least64_t upload_bytes;
    atomic_uint_least64_t responses[SW_HTTP_STATUS_END];
    sw_latencies upload_latencies; /* from the body's last byte to the reply */
    sw_latencies query_latencies;
} sw_request_counts;

/* Once its reply is queued. */
void sw_exchange_note_reply(sw_exchange *self, int64_t now_ns);

void sw_exchange_note_end(const sw_exchange *self);
