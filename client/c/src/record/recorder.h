/* The work between the signal handler and the uploader: keeps up with threads and libraries, empties the ring into a
 * batch, and hands batches over. One thread at a time calls these. */
#pragma once

#include "base/options.h"
#include "record/batch.h"
#include "record/threads.h"
#include "upload/uploader.h"

typedef struct {
    const sw_options *options;
    sw_uploader *uploader;
    _Atomic pid_t keeper_id; /* one more thread of the library, which is not to be taken for the host's */
    sw_sampler sampler;
    sw_threads threads;
    int64_t next_scan_ns;

    sw_batch batch;
    int64_t batch_start_ns;
    int64_t batch_start_unix_ns;

    int64_t process_cpu_at_start_ns;
    int64_t set_up_cpu_ns;
    uint64_t reported_drops;

    /* Any thread may read these. */
    _Atomic uint64_t recorded_samples;
    _Atomic uint64_t missed_samples; /* CPU that the process used where no timer saw it */
    _Atomic int64_t overhead_ns;
    atomic_bool signal_lost; /* the host has taken SIGPROF, and sampling has ended */
} sw_recorder;

/* Starts sampling all threads. `recorder` is zeroed, and holds nothing after a failure. It borrows the options. Set its
 * uploader before the first collection. */
sw_result sw_recorder_start(sw_recorder *recorder, const sw_options *options);

/* The next three run on one thread, whose CPU counts as overhead. */

/* Call about ten times a second. False if the host has no threads left. */
bool sw_recorder_collect(sw_recorder *recorder);

/* Hands the batch to the uploader, and begins the next. An empty one says that the process is alive and idle. */
void sw_recorder_send(sw_recorder *recorder, bool even_if_empty);

/* Ends sampling and sends the rest. */
void sw_recorder_finish(sw_recorder *recorder);

/* Ends sampling too. False if the recorder's own memory must stay, because a handler may still touch it. */
bool sw_recorder_free(sw_recorder *recorder);
