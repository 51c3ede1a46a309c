#include "base/log.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/utf8.h"

static _Atomic sw_log_level least_level = SW_LOG_INFO;

void sw_log_set_level(sw_log_level level)
{
    least_level = level;
}

void sw_log(sw_log_level level, const char *format, ...)
{
    static const char *const level_names[] = {"debug", "info", "warn", "error"};
    if (level < least_level)
        return;

    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    sw_utf8_format(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[4 * sizeof message + 64];
    char time[SW_TIME_TEXT_SIZE];
    sw_time_format(sw_time_floor(sw_clock_now(), SW_MILLISECOND), time);
    size_t size = (size_t)snprintf(line, sizeof line, "%s %s ", time, level_names[level]);
    for (const char *next = message; *next; next++) {
        unsigned char byte = (unsigned char)*next;
        if (byte < ' ' || byte == 0x7F)
            size += (size_t)snprintf(line + size, sizeof line - size, "\\x%02x", byte);
        else
            line[size++] = *next;
    }
    line[size++] = '\n';
    (void)fwrite(line, 1, size, stderr);
}
