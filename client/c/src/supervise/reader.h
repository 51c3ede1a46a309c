/* A supervisor's work between the area and the uploader. One thread at a time calls these.
 *
 * A process gets batches of its own, as its own instance, once it has lived for a second or used 0.1 s of CPU. Those
 * that end sooner share batches, one for each role, under the first process's instance: a server that forks for each
 * request would otherwise spend more on uploads than on some requests, and make a series of each. */
#pragma once

#include "supervise/descendants.h"
#include "supervise/process.h"

#define SW_OWN_BATCHES_AGE_NS SW_SECOND
#define SW_OWN_BATCHES_CPU_NS (100 * SW_MILLISECOND)
#define SW_SHARED_STREAMS_MAX 16

/* One for each slot, and SW_OWN_SENDER for the first process and the shared batches. */
#define SW_SENDER_COUNT (SW_SLOT_COUNT + 1)

/* Set the area and the outlet, and zero the rest. */
typedef struct {
    sw_area *area;
    sw_stream_outlet outlet;
    sw_name_cache names;
    sw_stream shared_streams[SW_SHARED_STREAMS_MAX]; /* the last takes all further roles */
    size_t shared_count;

    /* Any thread may set this once. What they use beyond the entries' CPU then goes into a shared batch. */
    _Atomic(const sw_descendants *) descendants;
    int64_t settled_cpu_ns; /* of processes that were let go, and what was added beyond the entries' */
    int64_t reconciled_ns;
    bool has_total; /* in this round */
    int64_t total_cpu_ns;

    uint32_t process_limit;
    sw_process processes[SW_SLOT_COUNT];
} sw_reader;

/* Where there are descendants, this begins each round, and with `is_last` the finish. When it is due, it reads the
 * kernel's total for them. That must come before any process's clock is read, here or by a tracer: what one uses in
 * between would otherwise count as unexplained now, and as its own later. */
void sw_reader_note_total(sw_reader *reader, bool is_last);

/* Looks at every process once, and sends what is due, or with `flush`, all that there is. Returns when to come back,
 * unless the area's bell rings first. */
int64_t sw_reader_collect(sw_reader *reader, bool flush);

/* The batches of a process's own, and those that the processes of a role share, which the reader sends. Both are NULL
 * if memory runs out. */
sw_stream *sw_reader_create_stream(sw_reader *reader, pid_t process_id, uint32_t sender, int64_t start_ns);
sw_stream *sw_reader_shared_stream(sw_reader *reader, sw_role role, int64_t start_ns);

/* Sends the rest, and frees what the reader holds. Another may go on with the processes that still run. */
void sw_reader_finish(sw_reader *reader);
