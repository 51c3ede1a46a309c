/* Keeps a lasting fault, such as a broker that is down, from flooding the log. */
#pragma once

#include <stdint.h>

#include "base/log.h"

/* For one source of lines, and one thread at a time. A zeroed one is ready. */
typedef struct {
    int64_t period_end_ns;
    unsigned written; /* in this period */
    uint64_t left_out;
} sw_log_limit;

/* Logs "kafka: TEXT", a few times a minute at most. The next line that is written says how many were not. */
void sw_log_limited(sw_log_limit *limit, sw_log_level level, const char *text);
