/* Bundles of the kernel's events, one CPU's at a time: atrace's lines, the scheduler's events, and threads' names. */
#pragma once

#include "formats/perfetto/atrace.h"
#include "formats/perfetto/scheduler.h"

typedef struct {
    bool is_seen;
    uint32_t running; /* the thread that it last switched to, or 0 */
} sw_ftrace_cpu;

/* Start zeroed. */
typedef struct {
    SW_KEYED_TABLE(sw_ftrace_cpu) cpus;
    sw_atrace_lines lines;
    sw_thread_changes changes;
    SW_VEC(sw_slice) names; /* of the bundle being read */
    /* A ring buffer loses each CPU's start at another time. Until the last, begins and ends cannot be paired. */
    int64_t whole_from_ns;
    bool keeps_earlier_events; /* than the start of tracing */
    bool has_symbols;          /* the kernel's, which only some traces ask for */
    size_t unread;
} sw_ftrace;

void sw_ftrace_read_bundle(sw_perfetto *in, sw_ftrace *ftrace, const sw_packet *packet);
void sw_ftrace_read_stats(sw_ftrace *ftrace, sw_slice stats);

/* Hands on the lines, and frees all but `changes`. */
void sw_ftrace_finish(sw_perfetto *in, sw_ftrace *ftrace);
