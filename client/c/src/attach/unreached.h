/* Finds the supervisor's descendants that the library cannot sample from within, and gives them to the tracer: static
 * and musl programs, and Go's that do not use the C library. A zeroed search is due at once. */
#pragma once

#include "attach/tracer.h"

typedef struct {
    int64_t due_ns;
    int64_t pause_ns;
    bool is_refused; /* perf events are not permitted */
} sw_unreached_search;

/* Does nothing unless the reader counts descendants. It looks at them all ever less often, since that is dear. */
void sw_unreached_attach(sw_unreached_search *search, sw_tracer *tracer);
