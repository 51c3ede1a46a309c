#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"

void sw_error_set(sw_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sw_utf8_format(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
}

void sw_error_locate(sw_error *error, const char *format, ...)
{
    char place[sizeof error->detail / 2];
    va_list arguments;
    va_start(arguments, format);
    sw_utf8_format(place, sizeof place, format, arguments);
    va_end(arguments);

    sw_error cause = *error;
    sw_error_set(error, "%s: %s", place, cause.detail);
}
