#include "base/log.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/utf8.h"

#define MESSAGE_SIZE 1024

static _Atomic sw_log_level least_level = SW_LOG_INFO;
static bool writes_json;

void sw_log_set_json(bool is_json)
{
    writes_json = is_json;
}

void sw_log_set_level(sw_log_level level)
{
    least_level = level;
}

void sw_log(sw_log_level level, const char *format, ...)
{
    static const char *const level_names[] = {"debug", "info", "warn", "error"};
    if (level < least_level)
        return;

    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    sw_utf8_format(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[6 * sizeof message + 128];
    char time[SW_TIME_TEXT_SIZE];
    sw_time_format(sw_time_floor(sw_clock_now(), SW_MILLISECOND), time);
    size_t size =
        (size_t)snprintf(line, sizeof line, writes_json ? "{\"time\":\"%s\",\"level\":\"%s\",\"message\":\"" : "%s %s ",
                         time, level_names[level]);
    for (const char *next = message; *next; next++) {
        unsigned char byte = (unsigned char)*next;
        if (writes_json && (byte < ' ' || byte == 0x7F || byte == '"' || byte == '\\'))
            size += (size_t)snprintf(line + size, sizeof line - size, "\\u%04x", byte);
        else if (byte < ' ' || byte == 0x7F)
            size += (size_t)snprintf(line + size, sizeof line - size, "\\x%02x", byte);
        else
            line[size++] = *next;
    }
    size += (size_t)snprintf(line + size, sizeof line - size, "%s\n", writes_json ? "\"}" : "");
    (void)fwrite(line, 1, size, stderr);
}

void sw_log_limited(sw_log_limit *limit, sw_log_level level, const char *format, ...)
{
    int64_t now_ns = sw_clock_monotonic();
    if (now_ns >= limit->period_end_ns) {
        limit->period_end_ns = now_ns + (limit->period_ns ? limit->period_ns : SW_MINUTE);
        limit->written = 0;
    }
    bool within = limit->written++ < (limit->lines_max ? limit->lines_max : 3);
    limit->left_out += !within;
    level = within ? level : SW_LOG_DEBUG;
    if (level < least_level)
        return;

    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    sw_utf8_format(message, sizeof message, format, arguments);
    va_end(arguments);
    unsigned left_out = within ? atomic_exchange(&limit->left_out, 0) : 0;
    if (left_out)
        sw_log(level, "%s (and %u earlier lines left out)", message, left_out);
    else
        sw_log(level, "%s", message);
}
