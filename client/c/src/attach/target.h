/* One process that is sampled from outside.
 *
 * Its samples are unwound as they come, and wait as addresses. They are named when they go into a batch: by then it is
 * known whether the process has batches of its own, and a runtime has had time to write its perf map. */
#pragma once

#include "attach/events.h"
#include "supervise/stream.h"

/* The kernel's names, which are read when they are first needed. */
typedef struct {
    bool is_loaded;
    sw_symbol_list symbols;
} sw_kernel_names;

typedef struct {
    pid_t id;
    pid_t parent_id;
    int64_t start_ns; /* of the sampling */
    sw_address_space space;
    sw_kernel_names *kernel;
    sw_bytes threads;
    sw_role role;
    bool has_withdrawn; /* its entry has said so, and that goes before its last samples are sent */
    bool has_ended;
    bool was_found_late; /* its clock is not known from before its first samples */
    uint64_t cgroups_hash;

    sw_bytes waiting;
    int64_t clock_ns;   /* its CPU clock, as far as that has been counted */
    int64_t unsent_ns;  /* the part of that which is in no stream yet */
    int64_t counted_ns; /* all that has been counted */
    int64_t sampled_ns; /* what the samples since the clock was read stand for */

    sw_stream *stream; /* if it has batches of its own */
    int64_t next_look_ns;
} sw_target;

/* NULL if memory runs out. */
sw_target *sw_target_create(pid_t id, int64_t start_ns, sw_kernel_names *kernel);
void sw_target_destroy(sw_target *target);

/* These keep the list of its threads. A name may be NULL, if it is not known. */
void sw_target_name_thread(sw_target *target, pid_t thread_id, const char *name);
const char *sw_target_thread_name(const sw_target *target, pid_t thread_id);
void sw_target_end_thread(sw_target *target, pid_t thread_id);
void sw_target_forget_threads(sw_target *target);

/* Leaves out the sample of a second event on the same thread and processor. */
void sw_target_add_sample(sw_target *target, const sw_news *news, const sw_events *events);

/* Counts what its clock has gained, and returns false if it has ended. */
bool sw_target_observe(sw_target *target);

/* Whether it has moved to another cgroup since the last call. */
bool sw_target_has_moved(sw_target *target);

/* For when its clock cannot be read: the samples since the last reading stand in for it. */
void sw_target_count_samples(sw_target *target);

/* Moves the samples and the CPU that wait to the stream, or drops them if that is NULL. */
void sw_target_unload(sw_target *target, sw_stream *stream);
