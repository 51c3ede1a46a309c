/* What the instrumentation knows about each thread, and about the lane that it may be running. */
#pragma once

#include <unistd.h>

#include "base/system.h"
#include "instrument/events.h"
#include "stackwell.h"

typedef struct {
    uint64_t id;
    sw_costs start; /* readings of the clocks, and of the thread's allocated bytes */
    sw_costs children;
    sw_name name;
} sw_open_span;

/* A thread's own spans and labels are kept in one of these too, the outermost. */
struct sw_lane {
    _Atomic uint64_t span_id; /* of the innermost open span, for signal handlers */
    sw_open_span *spans;
    uint32_t depth;
    uint32_t capacity;
    sw_lane *outer; /* what the thread ran before it resumed this */
    atomic_bool running;
    sw_name name;
    sw_labels labels;
};

/* Made when a thread first uses the instrumentation, and freed when it ends. */
typedef struct {
    sw_lane own_lane;
    sw_render_frame_event render_frame; /* open if it has an id, and `costs` then holds readings */
    int64_t render_frame_end_ns;        /* of the previous one, or 0 */
    sw_scope pause;
    sw_event_head pause_head;
} sw_thread_context;

typedef struct {
    _Atomic(sw_lane *) lane; /* the innermost, or NULL without a context */
    sw_thread_context *context;
    uint64_t next_scope;
    int64_t allocated_bytes; /* counted only while sw_allocations_counted */
    _Atomic pid_t id;        /* 0 until the thread records something */
} sw_thread_state;

/* With this model a signal handler reaches it without the loader, which might allocate. */
extern _Thread_local sw_thread_state sw_thread __attribute__((tls_model("initial-exec")));

extern atomic_bool sw_allocations_counted;

/* Safe in a signal handler. */
static inline pid_t sw_thread_id(void)
{
    pid_t id = sw_thread.id;
    if (!id)
        sw_thread.id = id = gettid();
    return id;
}

/* Safe in a signal handler. */
static inline sw_label_list sw_thread_labels(void)
{
    const sw_lane *lane = sw_thread.lane;
    return lane ? sw_labels_in_force(&lane->labels) : (sw_label_list){0};
}

/* Safe in a signal handler. */
static inline sw_costs sw_costs_read(bool with_cpu)
{
    sw_costs now = {.cpu_ns = with_cpu ? sw_clock_read(CLOCK_THREAD_CPUTIME_ID) : SW_UNMEASURED,
                    .allocated_bytes = sw_allocations_counted ? sw_thread.allocated_bytes : SW_UNMEASURED};
    now.wall_ns = sw_now();
    return now;
}

static inline int64_t sw_measured_between(int64_t start, int64_t end)
{
    return end == SW_UNMEASURED || start == SW_UNMEASURED ? SW_UNMEASURED : end - start;
}

static inline sw_costs sw_costs_between(sw_costs start, sw_costs end)
{
    return (sw_costs){end.wall_ns - start.wall_ns, sw_measured_between(start.cpu_ns, end.cpu_ns),
                      sw_measured_between(start.allocated_bytes, end.allocated_bytes)};
}

/* A thread takes this many numbers at once, so that threads seldom share a cache line, and ids stay short. */
#define SW_SCOPES_PER_BLOCK 1024

extern _Atomic uint64_t sw_scope_blocks_taken;

/* A number that no other scope in the process has, and never 0. */
static inline sw_scope sw_scope_next(void)
{
    if (sw_thread.next_scope % SW_SCOPES_PER_BLOCK == 0)
        sw_thread.next_scope = sw_scope_blocks_taken++ * SW_SCOPES_PER_BLOCK + 1;
    return sw_thread.next_scope++;
}

/* The calling thread's. NULL, and a drop is counted, if memory runs out. */
sw_thread_context *sw_context_get(void);

/* Like realloc, but leaves errno alone and is no part of the heap profile. */
void *sw_context_resize(void *block, size_t size);

/* Records the calling thread's open spans so far as cut, its render frame as unfinished and its pause as ended, for
 * when it may not get to end them. Safe in a signal handler. */
void sw_context_cut_open(void);

/* For the child of a fork. */
void sw_context_forget(void);
