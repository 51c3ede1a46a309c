/* Turns a batch into an upload's body: a Recording of schema/recording.proto, compressed with zstd.
 * When memory runs out, the body is empty. */
#pragma once

#include "base/options.h"
#include "record/batch.h"
#include "upload/uploader.h"

typedef struct {
    uint64_t samples;
    uint64_t spans;
    uint64_t other;
} sw_drops;

typedef struct {
    const sw_options *options;
    int64_t period_ns; /* of the CPU samples */
    int64_t duration_ns;
    sw_drops drops;
    int64_t overhead_ns;
} sw_batch_facts;

/* Reorders the batch's samples. More may be added afterwards. */
sw_bytes sw_batch_encode(sw_batch *batch, const sw_batch_facts *facts);

/* Encodes it, and gives it to the uploader. */
void sw_batch_send(sw_batch *batch, const sw_batch_facts *facts, sw_uploader *uploader, uint32_t sender);

/* A body that only says who the client is, with an id of its own. */
sw_bytes sw_idle_encode(const sw_options *options);
