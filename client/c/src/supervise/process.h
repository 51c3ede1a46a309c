/* One process, as its supervisor follows it. */
#pragma once

#include "record/sample_rows.h"
#include "supervise/area.h"
#include "supervise/code_map.h"
#include "supervise/stream.h"

/* More than any process uses, and little enough that no sum overflows. */
#define SW_CPU_MAX_NS (INT64_MAX / 4)

/* Made when the slot is first read, which for most short processes is never. */
typedef struct {
    sw_sampler sampler;
    sw_sample_rows rows;
    sw_code_map code;
    const sw_sample_facts *adding;
    uint64_t batch_id; /* of the batch that took its latest sample */
} sw_slot_reading;

typedef struct {
    sw_entry *entry;
    sw_slot *slot;
    sw_name_cache *names;
    pid_t id;
    bool is_visible; /* it is in the supervisor's PID namespace */
    int64_t start_ns;
    int64_t clock_ns; /* the latest reading from outside */
    int64_t cpu_ns;   /* what it has used under the library */
    int64_t exit_seen_ns;
    sw_slot_reading *reading;

    /* For a process that has batches of its own. */
    sw_stream *stream;
    int64_t next_look_ns; /* at its slot and its memory */
} sw_process;

sw_process sw_process_begin(sw_area *area, uint32_t number, sw_name_cache *names);

/* Reads its clock. False once it has ended. */
bool sw_process_observe(sw_process *process);

/* The role that it last gave. */
sw_role sw_process_role(const sw_process *process);

/* Moves its samples to the stream, with the CPU that it had used when it was last observed. */
void sw_process_read(sw_process *process, sw_stream *stream);

/* Adds its memory as it is now. */
void sw_process_add_gauges(const sw_process *process, sw_stream *stream);

/* For one that has ended. SIGKILL counts, since it is how the kernel ends a process when memory runs out. */
bool sw_process_has_crashed(const sw_process *process);

/* The body of an upload. Empty if its note is damaged, or memory runs out. */
sw_bytes sw_process_report_crash(const sw_process *process, const sw_options *options);

/* With `has_ended`, its entry and slot are cleared for another. Otherwise another supervisor may go on with it. */
void sw_process_free(sw_process *process, bool has_ended);
