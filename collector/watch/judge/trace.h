/* One suspect's cost in each upload of a window, beside all that could stand for the load. */
#pragma once

#include "watch/judge/populations.h"

typedef struct {
    const sw_population *population;
    sw_range range;
} sw_window;

typedef struct {
    sw_metric_id metric;
    sw_slice key; /* of a function; empty for the whole */
    bool by_total;
    sw_slice counter; /* or empty */
} sw_suspect;

/* Sums over some uploads. */
typedef struct {
    double value;
    double total;
    double extent; /* seconds of one instance, or render frames */
    double count;  /* of the counter */
    double cpu;
    double cpu_seconds;
} sw_trace_sums;

typedef struct {
    int64_t time_ns;
    int64_t age_ns; /* since its instance's first upload in the window */
    size_t instance;
    sw_trace_sums sums;
} sw_trace_point;

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_trace_point) points; /* in order of time */
    sw_trace_sums all;
    size_t uploads; /* that have the metric */
    size_t instances;
    bool has_inherited;
} sw_trace;

/* Free the points whatever the result. */
sw_status sw_trace_read(sw_trace *trace, const sw_judge *judge, sw_window window, const sw_suspect *suspect,
                        sw_error *error);

/* Raises the value to this share of the total, if it is far below: the rest was spent under another name. */
void sw_trace_inherit(sw_trace *trace, double share);

void sw_trace_sums_add(sw_trace_sums *into, const sw_trace_sums *from);

/* Cuts it by time into parts with equally many of the metric's uploads. The `count` parts start zeroed. */
void sw_trace_slice(const sw_trace *trace, sw_trace_sums *slices, size_t count);

/* These append the name of the counter that counts requests, if there is one. */
sw_status sw_request_counter_find(sw_scan *scan, sw_buffer *name, sw_error *error);
sw_status sw_trace_find_counter(const sw_judge *judge, sw_window window, sw_buffer *name, sw_error *error);
