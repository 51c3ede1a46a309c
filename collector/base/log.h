/* The log: one line per event on standard error, as "TIME LEVEL message". */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    SW_LOG_DEBUG,
    SW_LOG_INFO,
    SW_LOG_WARN,
    SW_LOG_ERROR,
    SW_LOG_OFF,
} sw_log_level;

/* The least level that is written; SW_LOG_INFO at first. */
void sw_log_set_level(sw_log_level level);

/* Then each line is a JSON object with a time, a level and a message. Call it before any thread starts. */
void sw_log_set_json(bool is_json);

/* Control characters are escaped, so users' text cannot start a line of its own. Any thread may call it. */
void sw_log(sw_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Keeps a lasting fault, or a fleet of bad senders, from flooding the log. Any thread may use one. Zeroed, it lets
 * three lines a minute through. */
typedef struct {
    int64_t period_ns;
    unsigned lines_max; /* in each period */
    _Atomic int64_t period_end_ns;
    atomic_uint written;
    atomic_uint left_out;
} sw_log_limit;

/* sw_log within the limit; a line past it is only a debug line. The next one within says how many there were. */
void sw_log_limited(sw_log_limit *limit, sw_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
