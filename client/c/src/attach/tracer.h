/* Samples processes from outside, for a supervisor. One thread at a time calls these.
 *
 *     kernel -> rings (events.h) -> each process's waiting samples (target.h) -> its stream -> uploader
 *
 * Processes get batches of their own, or share the reader's, by the reader's rule. Their CPU is counted by their own
 * clocks. What processes used that ended before those could be read is known only in sum, from the events' counts or
 * from the reader's descendants, and goes into a shared batch.
 *
 * An inherited event keeps its period for good. So all are opened anew when orders change the highest rate, and the
 * samples of processes with a lower one are thinned out. */
#pragma once

#include "attach/target.h"
#include "supervise/reader.h"

/* The uploader's senders that the tracer uses, after the reader's. */
#define SW_TRACER_SENDER_COUNT 2048

/* Set the reader, and zero the rest. */
typedef struct {
    sw_reader *reader;
    sw_events events;
    sw_code_files files;
    sw_kernel_names kernel;
    sw_bytes targets; /* pointers, in order of id */
    sw_bytes cgroups; /* descriptors of their directories */
    bool uses_sender[SW_TRACER_SENDER_COUNT];

    bool has_lost_records;
    bool has_seen_an_end;
    int64_t counted_ns; /* for processes, since the events were opened */
    int64_t reconciled_ns;

} sw_tracer;

/* See sw_supervisor_attach. */
sw_result sw_tracer_attach(sw_tracer *tracer, pid_t process_id);
sw_result sw_tracer_attach_cgroup(sw_tracer *tracer, const char *directory);
bool sw_tracer_is_attached(const sw_tracer *tracer);

bool sw_tracer_follows(const sw_tracer *tracer, pid_t process_id);

/* Reads the rings, and sends what is due. Call it just before sw_reader_collect. Returns when to come back. */
int64_t sw_tracer_collect(sw_tracer *tracer);

/* Sends the rest, and frees what the tracer holds. Call it before sw_reader_finish. */
void sw_tracer_finish(sw_tracer *tracer);
