/* The kernel's perf events: a CPU clock for each thread or cgroup on each processor, and a ring for each processor into
 * which all of its events write. Threads and processes that begin later inherit their creator's events. */
#pragma once

#include "attach/copied_stack.h"

typedef enum {
    SW_NEWS_SAMPLE,
    SW_NEWS_MAPPING,
    SW_NEWS_FORK, /* or a new thread */
    SW_NEWS_EXEC,
    SW_NEWS_NAME,
    SW_NEWS_EXIT, /* of a thread */
    SW_NEWS_LOSS,
} sw_news_kind;

/* One record of a ring, which it points into. */
typedef struct {
    sw_news_kind kind;
    pid_t process_id;
    pid_t thread_id;
    int64_t time_ns;

    pid_t parent_id; /* of a fork */
    pid_t parent_thread_id;
    const char *name; /* of an exec, or a thread's new one */
    sw_mapping_facts mapping;
    uint64_t lost_count;

    /* Of a sample. */
    uint64_t event_id; /* of the event that was opened, also if this one was inherited from it */
    size_t ring;
    const uint64_t *kernel_addresses; /* innermost first */
    size_t kernel_depth;
    sw_copied_stack stack; /* without registers if the thread has no 64-bit user code */
} sw_news;

/* Set the period, and zero the rest. */
typedef struct {
    int64_t period_ns;
    bool leaves_out_kernel; /* for want of privilege */
    sw_bytes rings;
    sw_bytes events;
    uint64_t record[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* for one that wraps around its ring's end */
} sw_events;

/* Both return 0 or an errno. `may_repeat` says that the thread may have inherited an event already. */
int sw_events_watch_thread(sw_events *events, pid_t thread_id, bool may_repeat);
int sw_events_watch_cgroup(sw_events *events, int directory);

/* Sets the detail to what the user can do about that errno, for `what` such as "process 12". */
sw_result sw_events_explain(int error, const char *what);

size_t sw_events_ring_count(const sw_events *events);

/* How long the rings can be left alone. */
int64_t sw_events_patience_ns(const sw_events *events);

/* Gives all that the rings hold now, in order of time. */
void sw_events_read(sw_events *events, void (*listener)(void *context, const sw_news *news), void *context);

/* All that they have counted, with that of threads which have ended. Never too much. */
int64_t sw_events_cpu_ns(const sw_events *events);

/* Others may be opened afterwards. */
void sw_events_close(sw_events *events);
