/* Sends the outbox's batches on a thread of its own, and hears the collector's orders. */
#pragma once

#include <sys/types.h>

#include "upload/outbox.h"
#include "upload/steering.h"

/* The address of a supervisor. It begins with the id of the process that sends what this one has not sent by its end.
 */
#define SW_SUPERVISOR_VARIABLE "STACKWELL_SUPERVISOR"

/* A profiler's one sender. A supervisor has more, each with orders of its own. */
#define SW_OWN_SENDER 0

typedef struct sw_uploader sw_uploader;

/* The first five are as in sw_outbox_report. */
typedef struct {
    uint64_t delivered_samples;
    uint64_t lost_samples;
    sw_losses unreported;
    uint64_t lost_batches;
    uint64_t failed_attempts;
    int64_t cpu_ns;
    pid_t thread_id; /* 0 until the thread runs */
} sw_upload_totals;

/* Picks the transport, opens the spool if spool_dir or crashes is set, and starts the thread. */
sw_result sw_uploader_open(const sw_options *options, sw_uploader **uploader);

/* The same for a supervisor, which looks into the spool often, and does without one that cannot be used. */
sw_result sw_uploader_open_supervising(const sw_options *options, uint32_t sender_count, sw_uploader **uploader);

/* A new process has taken the number. Until it hears otherwise, it has the orders of SW_OWN_SENDER. */
void sw_uploader_renew_sender(sw_uploader *uploader, uint32_t sender);

/* These three take over the body, and wait for the disk at most. See sw_outbox_add, sw_outbox_add_idle and
 * sw_spool_save_draft. None may be called after stop. */
void sw_uploader_add(sw_uploader *uploader, sw_bytes *body, sw_batch_tally tally, sw_batch_origin origin);
void sw_uploader_enqueue_idle(sw_uploader *uploader, sw_bytes *body);
void sw_uploader_keep_draft(sw_uploader *uploader, sw_bytes *body, uint64_t samples);

/* `paused` is what the next uploads will say of the application. */
sw_orders sw_uploader_orders(sw_uploader *uploader, uint32_t sender, bool paused);

sw_upload_totals sw_uploader_totals(sw_uploader *uploader);

/* NULL if there is none. Valid until stop. */
const sw_spool *sw_uploader_spool(const sw_uploader *uploader);

/* Waits until all that is queued now has been delivered or given up. Fails at the deadline, or if more batches than
 * `lost_batches` have been lost by then. Cuts short a back-off, but not a wait that the collector asked for. */
sw_result sw_uploader_flush(sw_uploader *uploader, uint64_t lost_batches, int64_t deadline_ns);

/* Like flush, but also sends what other processes left, gives up early on a collector that keeps failing, and ends the
 * thread. */
sw_result sw_uploader_stop(sw_uploader *uploader, uint64_t lost_batches, int64_t deadline_ns);

/* After stop. If the thread is stuck, in a name lookup for instance, its memory stays. */
void sw_uploader_destroy(sw_uploader *uploader);

/* Says whether this process is about to exit or exec. Then flush and stop leave the spool to the supervisor, if there
 * is one, and flush gives up after one failure. Safe in a signal handler. */
void sw_uploader_expect_end(bool expected);

/* From now on this process and its forked children open no spool, whatever the options say. */
void sw_uploader_forgo_spool(void);
