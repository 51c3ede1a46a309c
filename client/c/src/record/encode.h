/* Turns a batch into an upload's body: a Recording of schema/recording.proto, compressed with zstd. */
#pragma once

#include "base/options.h"
#include "record/batch.h"

typedef struct {
    const sw_options *options;
    int64_t start_ns; /* by sw_now(), like the samples */
    int64_t start_unix_ns;
    int64_t duration_ns;
    uint64_t dropped_samples;
    int64_t overhead_ns;
} sw_batch_facts;

/* Each call draws a new batch id, so a retry must send the same body. Reorders the batch's samples.
 * False when memory runs out, and `body` is then empty. */
bool sw_batch_encode(sw_batch *batch, const sw_batch_facts *facts, sw_bytes *body);
