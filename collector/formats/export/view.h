/* A recording arranged as timeline viewers want it: by track, in order of time, from a start that nothing precedes. */
#pragma once

#include "base/sum.h"
#include "formats/export/function_tree.h"
#include "model/recording.h"

#define SW_NO_TYPE SIZE_MAX

typedef struct {
    int64_t time_ns; /* SW_ABSENT if it is untimed */
    int64_t value;
    uint32_t order; /* settles ties, and puts untimed samples in the order of a flame graph */
    sw_id track;
    sw_id stack;
} sw_view_sample;

/* A span, render frame, pause, wait, point, crash or blind spot. */
typedef struct {
    int64_t time_ns;
    int64_t duration_ns; /* may be SW_ABSENT */
    sw_id track;         /* its own, or else its lane; 0 if it has neither */
    sw_table_id table;
    uint32_t row;
} sw_view_event;

/* The samples of one track: the timed ones, then the others. */
typedef struct {
    sw_id track;
    sw_sum total;
    const sw_view_sample *samples;
    size_t count;
} sw_view_thread;

/* The events of one table on one track. */
typedef struct {
    sw_sum total_ns;
    const sw_view_event *events;
    size_t count;
} sw_view_strip;

typedef struct {
    const sw_recording *recording;
    const sw_symbols *symbols;
    sw_sample_type type; /* of the samples; zeroed with SW_NO_TYPE */
    int64_t origin_ns;   /* the Unix time from which the times here count */
    sw_function_tree tree;
    SW_VEC(sw_view_sample) samples; /* those with a positive value */
    SW_VEC(sw_view_thread) threads; /* largest total first */
    SW_VEC(sw_view_event) events;   /* by track, table and time; of two that start together, the longer first */
    SW_VEC(sw_view_strip) strips;   /* by table, then largest total first: viewers open the first */
    sw_buffer scratch;              /* its `failed` is sticky */
} sw_export_view;

/* Builds the view and hands it to `write`, which marks `out` as failed when memory runs out. `type` is a position in
 * the recording's layout, or SW_NO_TYPE. */
sw_status sw_export_view_write(const sw_recording *recording, size_t type, void (*write)(sw_export_view *, sw_buffer *),
                               sw_buffer *out, sw_error *error);

/* These names are never empty, and last until the next call. Track 0 stands for the whole recording. */
sw_slice sw_view_track_name(sw_export_view *view, sw_id track);
sw_slice sw_view_event_name(sw_export_view *view, const sw_view_event *event);

/* The track's process id, or its parent's; SW_ABSENT if neither has one. */
int64_t sw_view_process_id(const sw_export_view *view, sw_id track);
/* The name of the process that the track is or hangs from, or else the service's. */
sw_slice sw_view_process_name(const sw_export_view *view, sw_id track);

static inline bool sw_view_counts_time(const sw_export_view *view)
{
    return sw_unit_nanoseconds(view->type.unit) == 1;
}

/* Whether the event is a counter's increment or a gauge's reading. */
bool sw_view_event_is_value(const sw_export_view *view, const sw_view_event *event);
