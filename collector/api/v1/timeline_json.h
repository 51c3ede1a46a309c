/* Finished timeline statistics as members of a reply.
 *
 * A sum over no rows is 0. A sum over rows of which none had the measure is null. */
#pragma once

#include "encoding/json/writer.h"
#include "query/timeline/timeline.h"

/* One kind of timeline reply. */
typedef struct {
    const sw_aggregator *aggregator;
    void (*write_totals)(const void *stats, sw_json_writer *json);
    void (*write_lists)(const void *stats, size_t limit, sw_json_writer *json);
    /* Set where each name has its own series: writes the point of the name at a position. */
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
void sw_timeline_write(const sw_timeline *timeline, const sw_timeline_view *view, sw_json_writer *json);
