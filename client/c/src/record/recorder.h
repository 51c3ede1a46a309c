/* The work between the rings and the uploader: keeps up with threads and libraries, empties the rings into a batch, and
 * hands batches over. One thread at a time calls these. */
#pragma once

#include "record/cpu_balance.h"
#include "record/encode.h"
#include "record/sample_rows.h"
#include "upload/uploader.h"

typedef struct {
    const sw_options *options;
    sw_uploader *uploader;
    _Atomic pid_t keeper_id; /* one more thread of the library, which is not to be taken for the host's */
    bool holds_process;      /* its timers, hooks and gate, of which there is one set */
    int64_t start_ns;
    int64_t period_ns;

    sw_sampler sampler;
    size_t thread_count;
    int64_t scan_pause_ns;
    int64_t next_scan_ns;
    int64_t earliest_scan_ns; /* that the cost of the last one allows */
    bool rings_fill_fast;     /* so the next collection should come soon */

    sw_batch batch;
    sw_sample_rows rows;
    const sw_module_map *replaced_modules; /* while the ring may hold stacks that lead into it */
    int64_t snapshot_ns;

    /* With the process's CPU and the library's, as far as they have been added to it. */
    sw_cpu_balance balance;
    int64_t counted_cpu_ns;
    int64_t counted_own_cpu_ns;

    int64_t set_up_cpu_ns;
    sw_drops reported_drops;

    /* Any thread may read these. */
    _Atomic uint64_t recorded_samples;
    _Atomic int64_t overhead_ns;
    atomic_bool signal_lost; /* the host has taken SIGPROF, and sampling has ended */
} sw_recorder;

/* Starts recording. `recorder` is zeroed apart from its uploader, and holds nothing after a failure. It borrows the
 * options. */
sw_result sw_recorder_start(sw_recorder *recorder, const sw_options *options);

/* The next five run on one thread, whose CPU counts as overhead. */

/* Call about ten times a second. False if the host has no threads left. */
bool sw_recorder_collect(sw_recorder *recorder);

/* Brings the timers in line with the collector's orders and the application's pauses. A new rate begins a new batch. */
void sw_recorder_steer(sw_recorder *recorder, bool enabled, int64_t rate_hz);

/* Hands the batch to the uploader, and begins the next. One that `is_due` is sent even with nothing in it. Any other
 * may be the last, so its CPU is settled exactly. */
void sw_recorder_send(sw_recorder *recorder, bool is_due);

/* Gives the uploader a copy of the batch so far, to stand in for it if the process is killed. */
void sw_recorder_keep_draft(sw_recorder *recorder);

/* Ends recording and sends the rest. */
void sw_recorder_finish(sw_recorder *recorder);

/* Ends recording too. False if the recorder's own memory must stay, because a handler may still touch it. */
bool sw_recorder_free(sw_recorder *recorder);

/* For the child of a fork, in which the parent's recorder is abandoned. */
void sw_recorder_forget(void);
