/* The log: one line per event on standard error, as "TIME LEVEL message". */
#pragma once

typedef enum {
    SW_LOG_DEBUG,
    SW_LOG_INFO,
    SW_LOG_WARN,
    SW_LOG_ERROR,
    SW_LOG_OFF,
} sw_log_level;

/* The least level that is written; SW_LOG_INFO at first. */
void sw_log_set_level(sw_log_level level);

/* Control characters are escaped, so users' text cannot start a line of its own. Any thread may call it. */
void sw_log(sw_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));
