#include "base/result.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char detail[SW_DETAIL_SIZE];

void sw_result_set_detail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
}

const char *sw_result_detail(void)
{
    return detail;
}
