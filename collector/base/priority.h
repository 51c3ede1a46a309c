/* Uploads come first when cores are short, but not so far that a flood of them starves the rest. */
#pragma once

#include <sys/resource.h>
#include <unistd.h>

/* Each is a niceness. Beside a thread of uploads, a thread gets about this much of their core. */
typedef enum {
    SW_PRIORITY_MAINTENANCE = 5, /* a quarter: uploads depend on it */
    SW_PRIORITY_QUERY = 8,       /* a seventh */
    SW_PRIORITY_DEFERRABLE = 12, /* a sixteenth: it can catch up in a lull */
} sw_priority;

/* Lowers the calling thread's priority, for good. */
static inline void sw_thread_yield_to_uploads(sw_priority priority)
{
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, (id_t)gettid()) + (int)priority);
}
