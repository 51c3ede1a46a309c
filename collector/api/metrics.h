/* The server's counters, and /metrics in Prometheus's text format. Any thread may call these. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

struct sw_collector;

typedef enum {
    SW_OUTCOME_STORED,
    SW_OUTCOME_DUPLICATE,
    SW_OUTCOME_REFUSED,   /* 4xx: sending it again cannot help */
    SW_OUTCOME_TRY_AGAIN, /* 429 and 5xx */
    SW_OUTCOME_ABANDONED, /* the connection ended before the reply */
    SW_OUTCOMES,
} sw_outcome;

#define SW_HTTP_STATUS_END 600
#define SW_LATENCY_BUCKETS 12

typedef struct {
    atomic_uint_least64_t counts[SW_LATENCY_BUCKETS]; /* the last has no upper bound */
    atomic_uint_least64_t total_ns;
} sw_latencies;

/* Zeroed at first. */
typedef struct {
    atomic_uint_least64_t uploads[SW_OUTCOMES];
    atomic_uint_least64_t upload_bytes;
    atomic_uint_least64_t responses[SW_HTTP_STATUS_END];
    atomic_uint_least64_t connections_timed_out;
    sw_latencies upload_latencies; /* from the body's last byte to the reply */
    sw_latencies query_latencies;
} sw_metrics;

static inline void sw_metric_add(atomic_uint_least64_t *counter, uint64_t amount)
{
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

void sw_latencies_add(sw_latencies *latencies, int64_t duration_ns);

/* Writes a metric's HELP and TYPE lines. */
void sw_metric_describe(sw_buffer *out, const char *name, const char *type, const char *help);

/* Writes a whole metric that has no labels. By Prometheus's convention, a name that ends in _total is a counter. */
void sw_metric_put(sw_buffer *out, const char *name, uint64_t value, const char *help);

void sw_metrics_write(struct sw_collector *collector, sw_buffer *out);
