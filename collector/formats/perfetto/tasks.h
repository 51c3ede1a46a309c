/* A trace's processes and threads. A system trace names thousands, so each gets a track only once a record needs it,
 * and its name only at the end, when all that the trace says of it is known. Id 0 means "not known". */
#pragma once

#include "base/id_map.h"
#include "formats/common/trace_builder.h"

/* What the kernel says of a thread id. */
typedef struct {
    sw_slice name;
    int64_t named_ns;
    uint32_t pid;
} sw_task;

/* Set `trace`, and zero the rest. */
typedef struct {
    sw_trace *trace;
    SW_KEYED_TABLE(sw_task) kernel; /* by tid */
    /* By pid and tid, with tid 0 for a process. Sandboxed processes may share thread ids. */
    SW_KEYED_TABLE(sw_slice) names;
    sw_id_map tracks;
    sw_id_map guessed_names; /* by track, for threads that nothing else names */
} sw_tasks;

sw_id sw_tasks_process(sw_tasks *tasks, uint32_t pid);
/* With tid 0 it is the process. */
sw_id sw_tasks_thread(sw_tasks *tasks, uint32_t pid, uint32_t tid);

/* The process id or thread id of a track. */
uint32_t sw_tasks_id(const sw_tasks *tasks, sw_id track, size_t column);

/* Valid until the next call. NULL when memory runs out. */
sw_task *sw_tasks_kernel(sw_tasks *tasks, uint32_t tid);

/* The latest name that the kernel gives counts, unless the program itself names the thread. */
void sw_tasks_rename(sw_tasks *tasks, uint32_t tid, int64_t time_ns, sw_slice name);
void sw_tasks_name(sw_tasks *tasks, uint32_t pid, uint32_t tid, sw_slice name);

void sw_tasks_read_tree(sw_tasks *tasks, sw_slice tree);

typedef struct {
    uint32_t pid;
    uint32_t tid;
    int64_t reference_ns; /* a thread's clocks, from which older writers count in steps; or SW_ABSENT */
    int64_t reference_cpu_ns;
} sw_task_description;

sw_task_description sw_tasks_read_process(sw_tasks *tasks, sw_slice descriptor);
sw_task_description sw_tasks_read_thread(sw_tasks *tasks, sw_slice descriptor);

/* Names the tracks, marks main threads, and frees the rest. */
void sw_tasks_finish(sw_tasks *tasks);
