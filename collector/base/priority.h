/* Uploads come before queries and maintenance when cores are short, but not so far that a flood of them starves those.
 */
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#define SW_BEHIND_UPLOADS_NICENESS 5

/* Lowers the calling thread's priority, for good. */
static inline void sw_thread_yield_to_uploads(void)
{
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, (id_t)gettid()) + SW_BEHIND_UPLOADS_NICENESS);
}
