/* Sends batches in order, on a thread of its own, and retries them with back-off. A batch that is refused for good, is
 * too old, or no longer fits in the queue is given up, and its samples are counted as lost. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"
#include "upload/transport.h"

#define SW_UPLOAD_QUEUE_BYTES_MAX ((size_t)2 << 20)

typedef struct sw_uploader sw_uploader;

typedef struct {
    uint64_t delivered_samples;
    uint64_t lost_samples;
    /* The lost samples, and the drops that lost batches were to report: what later batches must tell the collector. */
    uint64_t unreported_drops;
    uint64_t lost_batches;
    uint64_t failed_attempts;
    int64_t cpu_ns;
    pid_t thread_id; /* 0 until the thread runs */
} sw_upload_totals;

/* Takes over the transport, even when it fails. */
sw_result sw_uploader_start(sw_carrier *transport, sw_uploader **uploader);

/* Takes over the body, and never waits. An empty one stands for a batch that could not be encoded. */
void sw_uploader_enqueue(sw_uploader *uploader, sw_bytes *body, uint64_t samples, uint64_t reported_drops);

sw_upload_totals sw_uploader_totals(sw_uploader *uploader);

/* Waits until all that is queued now has been delivered or given up. Fails at the deadline, or if more batches than
 * `lost_batches` have been lost by then. Cuts short a back-off, but not a wait that the collector asked for. */
sw_result sw_uploader_flush(sw_uploader *uploader, uint64_t lost_batches, int64_t deadline_ns);

/* Like flush, but gives up early on a collector that keeps failing, and ends the thread. */
sw_result sw_uploader_stop(sw_uploader *uploader, uint64_t lost_batches, int64_t deadline_ns);

/* After stop. If the thread is stuck, in a name lookup for instance, its memory stays. */
void sw_uploader_destroy(sw_uploader *uploader);
