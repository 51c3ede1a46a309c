/* Ties a sample to a span of a distributed trace, by the attributes that OpenTelemetry's profilers put in a pprof. */
#pragma once

#include "model/recording.h"

typedef struct {
    uint64_t trace_high;
    uint64_t trace_low;
    uint64_t span;
} sw_trace_context;

/* Appends `trace_id` and `span_id` in hex, each unless it is 0, and returns the longer list. */
sw_id sw_trace_context_attributes(sw_recording *recording, sw_id list, sw_trace_context context);
