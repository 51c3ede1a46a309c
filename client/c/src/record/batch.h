/* The records of one upload interval, with tables in which each string, module, code frame, stack, attribute
 * and track appears once. They are numbered as schema/recording.proto numbers them. A zeroed batch is empty. */
#pragma once

#include "base/intern.h"
#include "record/role.h"
#include "record/sampler.h"
#include "record/threads.h"

typedef struct {
    uint32_t name;
    uint32_t build_id;
} sw_batch_module;

/* All zero for the mark at the root of a cut stack. One that stands for no code has only a name. */
typedef struct {
    uint64_t offset;
    uint32_t module;
    uint32_t name; /* of its function */
} sw_batch_code_frame;

typedef struct {
    uint32_t parent;
    uint32_t code_frame;
} sw_batch_stack;

typedef struct {
    uint32_t previous;
    uint32_t key;
    uint32_t text;
} sw_batch_attribute;

/* One of the last two is 0. */
typedef struct {
    pid_t process_id;
    pid_t thread_id;
    uint32_t lane_name;
} sw_batch_track;

typedef enum {
    SW_PROFILE_CPU,         /* periods */
    SW_PROFILE_WALL,        /* nanoseconds */
    SW_PROFILE_ALLOCATIONS, /* bytes and objects */
    SW_PROFILE_LIVE_HEAP,   /* bytes and objects, with no time or track */
    SW_PROFILE_COUNT,
} sw_profile;

#define SW_PROFILE_VALUES_MAX 2

typedef struct {
    int64_t time_ns;
    uint64_t span_id;
    int64_t values[SW_PROFILE_VALUES_MAX];
    sw_profile profile;
    uint32_t track;
    uint32_t stack;
    uint32_t attributes;
} sw_batch_sample;

/* What is added to a counter under the same labels within one second becomes one point. */
typedef struct {
    uint32_t name;
    uint32_t attributes;
    int64_t second;
} sw_batch_counter;

typedef struct {
    int64_t first_time_ns;
    int64_t amount;
} sw_batch_sum;

typedef struct {
    const char *path;
    const char *build_id;
    uint64_t offset;      /* in the file */
    const char *function; /* or NULL */
} sw_code_place;

/* The process whose records are being added. */
typedef struct {
    pid_t process_id;
    /* False if the address is in no module. `place` may be NULL, and is valid until the next call. */
    bool (*locate)(void *context, uint64_t address, sw_code_place *place);
    void (*name_thread)(void *context, pid_t thread_id, char name[SW_THREAD_NAME_SIZE]);
    void *context;
} sw_batch_source;

/* The numbers that were found for 64-bit keys. */
typedef struct {
    sw_intern_table keys;
    sw_bytes numbers; /* uint32_t */
} sw_batch_memo;

typedef struct {
    uint64_t id[2];
    int64_t start_ns; /* by sw_now(), like the records */
    int64_t start_unix_ns;

    sw_intern_table strings;
    sw_intern_table modules;     /* sw_batch_module */
    sw_intern_table code_frames; /* sw_batch_code_frame */
    sw_intern_table stacks;      /* sw_batch_stack */
    sw_intern_table attributes;  /* sw_batch_attribute */
    sw_intern_table tracks;      /* sw_batch_track */
    sw_bytes track_names;        /* uint32_t */
    sw_bytes samples;            /* sw_batch_sample */
    sw_intern_table counters;    /* sw_batch_counter */
    sw_bytes counter_sums;       /* sw_batch_sum */
    sw_bytes gauges;             /* of the library's own, already encoded */
    sw_bytes timeline;           /* all other records, already encoded */

    bool has_profile[SW_PROFILE_COUNT]; /* a live heap with no samples is a level of 0 */
    bool has_waits;                     /* which are encoded with the stacks' present numbers */

    /* Of all that was added, even if memory ran out. */
    uint64_t weight; /* of the CPU samples */
    uint64_t span_count;
    uint64_t other_count;

    sw_batch_source source;
    sw_role role; /* an attribute of what is added from now on, unless it is empty */
    sw_batch_memo code_frames_by_address;
    sw_batch_memo stacks_by_hash;
} sw_batch;

/* Frees what it holds, and begins an empty one with a new id. It keeps the source and the role. */
void sw_batch_begin(sw_batch *batch, int64_t start_ns);

/* Call before the first stack, and when the process or its libraries have changed. */
void sw_batch_set_source(sw_batch *batch, sw_batch_source source);

/* Each gives a row's number, and adds the row if it is new. */
uint32_t sw_batch_string(sw_batch *batch, const char *text);
uint32_t sw_batch_stack_of(sw_batch *batch, const sw_stack *stack);
uint32_t sw_batch_unsampled_stack(sw_batch *batch, const char *reason /* or NULL */);
uint32_t sw_batch_attribute_of(sw_batch *batch, sw_batch_attribute attribute);
uint32_t sw_batch_labels(sw_batch *batch, sw_label_list labels);
uint32_t sw_batch_thread_track(sw_batch *batch, pid_t thread_id);
uint32_t sw_batch_lane_track(sw_batch *batch, sw_name name);

void sw_batch_add_sample(sw_batch *batch, const sw_batch_sample *row);
void sw_batch_add_to_counter(sw_batch *batch, sw_name name, sw_label_list labels, int64_t time_ns, int64_t amount);

bool sw_batch_is_empty(const sw_batch *batch);

/* True when it should be sent before its time, to bound memory. */
bool sw_batch_is_full(const sw_batch *batch);

/* True if memory ran out, so that the batch cannot be sent. */
bool sw_batch_has_failed(const sw_batch *batch);

/* Leaves it zeroed. */
void sw_batch_free(sw_batch *batch);
