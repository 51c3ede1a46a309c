/* What /proc says of a process, and the gauges that are made of it. */
#pragma once

#include "record/batch.h"

typedef struct {
    int64_t resident_bytes; /* 0 if it could not be read */
    /* Private memory that no file backs, resident or swapped. That is the heap of any allocator, and to read it takes
     * none of the allocator's locks. */
    int64_t heap_bytes;
    pid_t process_id; /* which differs if a thread's id was given */
    pid_t inner_id;   /* in its own PID namespace */
    uid_t user;       /* the effective one */
    bool has_ended;   /* and has not been waited for */
    bool is_dumping_core;
} sw_process_status;

/* 0 stands for the calling process. */
sw_process_status sw_process_status_read(pid_t id);

void sw_process_status_add_gauges(const sw_process_status *status, sw_batch *batch);
