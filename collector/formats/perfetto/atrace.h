/* The lines that Android's programs write to the kernel's trace, such as "B|1858|doFrame" and "E|1858". */
#pragma once

#include "formats/perfetto/reader.h"

typedef struct {
    int64_t time_ns;
    const uint8_t *text;
    uint32_t size;
    uint32_t tid;
} sw_atrace_line;

/* In the file's order, which is by time only within each CPU. */
typedef SW_VEC(sw_atrace_line) sw_atrace_lines;

/* Turns the lines from `from_ns` on into slices, marks and gauges, and frees them. */
void sw_atrace_finish(sw_perfetto *in, sw_atrace_lines *lines, int64_t from_ns);
