/* Finished timeline statistics as members of a reply. docs/timelines.md describes them.
 *
 * A sum over no rows is 0. A sum over rows of which none had the measure is null. */
#pragma once

#include "query/timeline/span_stats.h"
#include "query/timeline/timeline.h"

typedef struct {
    size_t limit; /* on each list by name */
    sw_span_order span_order;
} sw_timeline_style;

/* One kind of timeline reply. */
typedef struct {
    const sw_aggregator *aggregator;
    void (*write_totals)(const void *stats, sw_json_writer *json);
    void (*write_lists)(void *stats, const sw_timeline_style *style, sw_json_writer *json);
    /* What groups are ranked by. */
    sw_sum (*weigh)(const void *stats, const sw_timeline_style *style);

    /* Set where a series is one name's: gives the name at a position, or false past the end, and writes its point. */
    bool (*name_at)(const void *stats, size_t position, sw_slice *name);
    void (*write_point)(const void *stats, size_t position, sw_json_writer *json);
} sw_timeline_view;

extern const sw_timeline_view sw_frames_view;
extern const sw_timeline_view sw_spans_view;
extern const sw_timeline_view sw_pauses_view;
extern const sw_timeline_view sw_contention_view;
extern const sw_timeline_view sw_counters_view;
extern const sw_timeline_view sw_gauges_view;
extern const sw_timeline_view sw_marks_view;
extern const sw_timeline_view sw_crashes_view;

/* Writes the totals and lists into the open object, with "groups" and "series" if the timeline has those. */
sw_status sw_timeline_write(sw_timeline *timeline, const sw_timeline_view *view, const sw_timeline_style *style,
                            sw_json_writer *json, sw_error *error);
