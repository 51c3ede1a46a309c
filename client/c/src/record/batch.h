/* The samples of one upload interval, with tables in which each string, module, function, code frame and stack appears
 * once. They are numbered as schema/recording.proto numbers them. A zeroed batch is empty. */
#pragma once

#include "base/intern.h"
#include "record/sampler.h"

typedef struct {
    uint32_t name;
    uint32_t build_id;
} sw_batch_module;

/* All zero for the mark at the root of a cut stack. */
typedef struct {
    uint64_t offset;
    uint32_t module;
    uint32_t function;
} sw_batch_code_frame;

typedef struct {
    uint32_t parent;
    uint32_t code_frame;
} sw_batch_stack;

typedef struct {
    int64_t time_ns;
    uint32_t track;
    uint32_t stack;
    uint32_t weight;
} sw_batch_sample;

typedef struct {
    sw_intern_table strings;
    sw_intern_table modules;     /* sw_batch_module */
    sw_intern_table functions;   /* uint32_t: the name */
    sw_intern_table code_frames; /* sw_batch_code_frame */
    sw_intern_table stacks;      /* sw_batch_stack */
    sw_intern_table tracks;      /* pid_t: the thread's id */
    sw_bytes track_names;        /* uint32_t */
    sw_bytes samples;            /* sw_batch_sample */
    uint64_t weight;             /* of all samples that were added, even if memory ran out */

    /* Saves looking up an address's module and name again. */
    sw_intern_table addresses;
    sw_bytes address_code_frames; /* uint32_t */
} sw_batch;

/* What an address may belong to: what is loaded now, or else what was loaded before. Either may be NULL. */
typedef struct {
    const sw_module_map *current;
    const sw_module_map *previous;
} sw_batch_modules;

uint32_t sw_batch_string(sw_batch *batch, const char *text);

/* The thread's track, or 0 if it has none yet. */
uint32_t sw_batch_find_track(const sw_batch *batch, pid_t thread_id);
uint32_t sw_batch_add_track(sw_batch *batch, pid_t thread_id, const char *name);

void sw_batch_add_sample(sw_batch *batch, const sw_sample *sample, uint32_t track, sw_batch_modules modules);

/* Call when the loaded libraries have changed. */
void sw_batch_forget_addresses(sw_batch *batch);

/* True when it should be sent before its time, to bound memory. */
bool sw_batch_is_full(const sw_batch *batch);

/* True if memory ran out, so that the batch cannot be sent. */
bool sw_batch_has_failed(const sw_batch *batch);

/* Leaves it empty. */
void sw_batch_free(sw_batch *batch);
